# Trains on real pairs and on back-translated ones together. docs/recipes.md has the steps.
# Give it after the configuration that init wrote, and change the file names to yours.
model_dir: en-de/with-back-translation

data:
  train_features_file: [en-de/train.en, synthetic.en]
  train_labels_file: [en-de/train.de, monolingual.de]
  train_features_prefix: ["", "<bt>"]   # The tag lets the model tell made-up sources from real ones.
  train_files_weights: [1, 1]           # Half of each epoch is real, however much is made up.
