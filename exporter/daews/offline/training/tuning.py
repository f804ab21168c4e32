"""The tuned constants of training.

All were set by judgement while the shipped encoders were developed on the generated streams of curriculum.py.
"""

# The recipe of the shipped encoders.
PRETRAINING_STREAMS = 308
PRETRAINING_STEPS = 8000
