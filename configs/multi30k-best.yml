# Multi30k, English to German, on the lowercased and tokenized files that published scores use.
# Put your own paths in a second file: nmt-train --config configs/multi30k-best.yml paths.yml train --with_eval
model_dir: runs/multi30k-best

model:
  num_layers: 4
  num_units: 128
  num_heads: 4
  ffn_inner_dim: 256
  share_embeddings: all
  dropout: 0.3
  attention_dropout: 0
  ffn_dropout: 0

data:
  train_features_file: multi30k/train.lc.norm.tok.en.gz
  train_labels_file: multi30k/train.lc.norm.tok.de.gz
  eval_features_file: multi30k/val.lc.norm.tok.en.gz
  eval_labels_file: multi30k/val.lc.norm.tok.de.gz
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
  beam_width: 5
  length_penalty: 2.0

train:
  precision: auto
  batch_type: tokens
  batch_size: 0
  effective_batch_size: 4096
  maximum_features_length: 100
  maximum_labels_length: 100
  max_time: 16m
  moving_average_decay: 0.998

eval:
  steps: 1000
  scorers: [bleu]
  tokenize: none
  save_eval_predictions: true
