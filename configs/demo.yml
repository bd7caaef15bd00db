# The demo: a small model learns the invented language in data/, in under a minute. Run it from the repository's root.
model_dir: runs/demo

model:
  num_layers: 2
  num_units: 96
  num_heads: 4
  ffn_inner_dim: 256
  share_embeddings: all
  dropout: 0.1
  attention_dropout: 0
  ffn_dropout: 0

data:
  train_features_file: data/train.src
  train_labels_file: data/train.tgt
  eval_features_file: data/valid.src
  eval_labels_file: data/valid.tgt
  subwords:
    vocab_size: 1000

params:
  learning_rate: 0.004
  optimizer_params: {beta_2: 0.98, global_clipnorm: 1.0}
  decay_type: WarmupHoldDecay
  decay_params: {warmup_steps: 100}
  label_smoothing: 0.1
  beam_width: 4

train:
  batch_type: tokens
  batch_size: 0               # Search for what fits.
  effective_batch_size: 1536
  max_step: 600
  save_summary_steps: 100

eval:
  steps: 300
  scorers: [bleu, chrf]
  save_eval_predictions: true
