# A longer run with two passes for each pair. Give it after multi30k-best.yml, and see multi30k-both-ways.yml for its first part.
model_dir: runs/multi30k-long

model:
  positions: rotary
  dropout: 0.2

params:
  consistency_weight: 4
  decay_params: {decay_fraction: 0.55}
  length_penalty: auto

train:
  max_time: null
  max_step: 6600
