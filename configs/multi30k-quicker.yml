# The score of multi30k-long.yml in under half of its time. Give it after that file, and before multi30k-both-ways.yml.
# End that first part with --set train.max_step=1600.
model_dir: runs/multi30k-quicker

model:
  initialization: counts
  dropout: 0.15

params:
  sampled_softmax: 512
  learning_rate: 0.007
  optimizer_params: {momentum: 0.9}

train:
  max_step: 3500
