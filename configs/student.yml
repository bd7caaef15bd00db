# A fast model that learns from a teacher's translations. docs/recipes.md has the steps.
# Give it after the teacher's configuration, and change the file name to yours.
model_dir: en-de/student

model:
  num_layers: [4, 2]    # Decoding spends most of its time in the decoder.
  dropout: 0.1

data:
  train_labels_file: distilled.de

params:
  label_smoothing: 0
  beam_width: 1         # A student gains little from a beam.
  length_penalty: 0
