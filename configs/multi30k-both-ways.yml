# The first part of multi30k-long.yml: both directions, with one pass and a steady rate. Give it after that file.
# When it has ended, train again without it.
data:
  train_features_file: [multi30k/train.lc.norm.tok.en.gz, multi30k/train.lc.norm.tok.de.gz]
  train_labels_file: [multi30k/train.lc.norm.tok.de.gz, multi30k/train.lc.norm.tok.en.gz]

params:
  consistency_weight: 0
  decay_params: {decay_fraction: 1.0e-9}
  length_penalty: 2.0

train:
  max_step: 3000
