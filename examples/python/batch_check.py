"""Checks one run of a scheduled job against its reference, with no sidecar.

    python batch_check.py REFERENCE BATCH REPORT.html

REFERENCE and BATCH may each be a file, a glob, a folder or an s3:// URL. Make this the job's last step.
Its exit status is that of `daews send`, so cron, Airflow or a Kubernetes CronJob shows a bad run as failed.
"""

import sys

import daews

EXIT_STATUS = {"fine": 0, "drift": 3, "fault": 4, "unjudged": 5}
# Real data moves a little from run to run. Only a change of this many standard deviations fails the job.
MIN_EFFECT = 0.3


def main(reference: str, batch: str, report: str) -> int:
    try:
        comparison = daews.compare(reference, batch, min_effect=MIN_EFFECT)
    except daews.InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    comparison.save_html(report)
    print(comparison)
    return EXIT_STATUS[comparison.state]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 4 else __doc__)
