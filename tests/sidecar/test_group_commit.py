import asyncio

import pytest

from daews.runtime.writing.group_commit import GroupCommitQueue
from daews.runtime.writing.single_rows import read_single_row


def test_items_that_arrive_during_a_commit_share_the_next_and_leftovers_come_first():
    groups = []

    async def story():
        async def commit(items):
            groups.append(items)
            if items == [0]:
                for item in range(1, 6):
                    queue.add(item)
            return min(len(items), 2)

        queue = GroupCommitQueue(commit, max_group_size=3)
        queue.add(0)
        await queue.close(60)
        return list(queue.pending)

    assert asyncio.run(story()) == []
    assert groups == [[0], [1, 2, 3], [3, 4, 5], [5]]


@pytest.mark.parametrize(
    ("body", "row"),
    [
        (b'{"x": 1, "text": "{a}"}', {"x": 1, "text": "{a}"}),
        (b'[{"x": [1, 2.5], "id": 36893488147419103232}]', {"x": [1, 2.5], "id": 2**65}),
        (b'[{"x": 1}, {"x": 2}]', None),
        (b'{"x": 1}\n{"x": 2}', None),
        (b'{"rows": [{"x": 1}]}', None),
        (b"[]", None),
        (b"{", None),
    ],
)
def test_only_a_body_of_one_flat_row_shares_a_table(body, row):
    assert read_single_row(body, "application/json") == row
