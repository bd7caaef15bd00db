# Multi30k, raw English to German, in a quarter of an hour on two cores. scripts/multi30k.sh runs it.
model_dir: runs/multi30k

model:
  num_layers: 4
  num_units: 128
  num_heads: 4
  ffn_inner_dim: 256
  share_embeddings: all
  dropout: 0.1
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
  learning_rate: 0.004
  optimizer_params: {beta_2: 0.98, global_clipnorm: 1.0}
  decay_type: WarmupHoldDecay   # Falls to zero at max_time.
  decay_params: {warmup_steps: 150}
  label_smoothing: 0.1
  beam_width: 4
  length_penalty: 1.0

train:
  batch_type: tokens
  batch_size: 0
  effective_batch_size: 2048
  maximum_features_length: 100
  maximum_labels_length: 100
  max_time: 14m30s              # Leaves room for the last evaluation.

eval:
  steps: 1000
  scorers: [bleu, chrf]
  save_eval_predictions: true
