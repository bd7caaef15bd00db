# The big Transformer, for many millions of pairs. Below ten million, raise dropout to 0.3.
# The learning rate follows the rule of docs/recipes.md, extrapolated from runs of a far smaller model. Nothing here
# has been tuned at this size. For OpenNMT-tf's recipe, use --auto_config instead of this file.
# Put your own file names in a second file, and run:
#   nmt-train --config configs/big.yml my-files.yml train --with_eval
model_dir: runs/big

model:
  num_layers: 6
  num_units: 1024
  num_heads: 16
  ffn_inner_dim: 4096
  share_embeddings: all
  dropout: 0.1
  # positions: rotary           # Made small models learn faster. A run that has begun can't change it.

data:
  train_features_file: train.src
  train_labels_file: train.tgt
  eval_features_file: valid.src
  eval_labels_file: valid.tgt
  source_sequence_controls: {end: true}
  subwords:
    vocab_size: 32000

params:
  optimizer: Muon
  learning_rate: 0.00063
  optimizer_params: {beta_2: 0.98, weight_decay: 0.1, global_clipnorm: 1.0}
  decay_type: WarmupHoldDecay   # Falls to zero at max_step, or at max_time if you set that.
  decay_params: {warmup_steps: 2000, decay_fraction: 0.7}
  label_smoothing: 0.1
  beam_width: 4
  length_penalty: 0.6

train:
  precision: auto               # 16 bits where they are faster.
  batch_type: tokens
  batch_size: 0
  effective_batch_size: 25000
  maximum_features_length: 100
  maximum_labels_length: 100
  max_step: 300000
  moving_average_decay: 0.999
  save_checkpoints_steps: 1000

eval:
  steps: 5000
  scorers: [bleu, chrf]
  save_eval_predictions: true
  early_stopping: {metric: bleu, min_improvement: 0.1, steps: 5}
  export_on_best: bleu
