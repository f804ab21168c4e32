"""The model servers that the tests install."""

# The pandas codec of this MLServer fails on the strings of pandas 3.
MODEL_SERVERS = {"kserve": ["kserve==0.21.0"], "mlserver": ["mlserver==1.7.1", "pandas==2.3.3"]}
