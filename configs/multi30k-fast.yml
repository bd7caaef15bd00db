# Multi30k, raw English to German, in three minutes on two cores with AVX-512.  Give AVX2 cores longer.
# Put your own paths in a second file: nmt-train --config configs/multi30k-fast.yml paths.yml train
model_dir: runs/multi30k-fast

model:
  num_layers: 4
  num_units: 128
  num_heads: 4
  ffn_inner_dim: 256
  share_embeddings: all
  dropout: 0.15
  attention_dropout: 0
  ffn_dropout: 0

data:
  train_features_file: multi30k/train.en.gz
  train_labels_file: multi30k/train.de.gz
  eval_features_file: multi30k/val.en.gz
  eval_labels_file: multi30k/val.de.gz
  source_sequence_controls: {end: true}
  subwords:
    vocab_size: 8000
    character_coverage: 1.0

params:
  optimizer: Muon
  learning_rate: 0.005
  optimizer_params: {beta_2: 0.98, weight_decay: 0.1, global_clipnorm: 1.0}
  decay_type: WarmupHoldDecay   # Falls to zero at max_time.
  decay_params: {warmup_steps: 100, decay_fraction: 0.7}
  label_smoothing: 0.1
  beam_width: 4
  length_penalty: 1.0

train:
  precision: auto
  batch_type: tokens
  batch_size: 0
  effective_batch_size: 2048
  maximum_features_length: 100
  maximum_labels_length: 100
  max_time: 3m

eval:
  steps: 5000
  scorers: [bleu, chrf]
  save_eval_predictions: true
