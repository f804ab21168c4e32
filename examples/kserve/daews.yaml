# The model's name is that of the InferenceService. A tensor's columns have no names, and follow `features`.
models:
  - name: iris
    window: 10m
    features:
      sepal_length: {type: numeric, min: 0}
      sepal_width: {type: numeric, min: 0}
      petal_length: {type: numeric, min: 0}
      petal_width: {type: numeric, min: 0}
    prediction: {column: species, task: multiclass}
