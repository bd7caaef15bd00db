# Adapts a trained or imported model to a few thousand segments, for those who don't use init.
# Put your own file names and validation sets in a second file. The first command gives the model tokens for the
# memory's inline codes and characters:
#   nmt-train --config configs/fine-tune.yml my.yml --checkpoint_path general update_vocab --add_characters --output_dir with-tags
#   nmt-train --config configs/fine-tune.yml my.yml --checkpoint_path with-tags train --with_eval
# The model's shape and tokenizer come from the checkpoint.
model_dir: runs/fine-tuned

data:
  train_features_file: client.tmx
  tmx_inline_codes: placeholders
  filters: {duplicates: true}
  # To keep the model good at other text, mix some in. With these weights, it is half of every update:
  # train_features_file: [client.tmx, general.en]
  # train_labels_file: [client.tmx, general.de]
  # train_files_weights: [1, 1]

params:
  learning_rate: 0.0003
  optimizer_params: {beta_2: 0.98, global_clipnorm: 1.0}
  decay_type: WarmupHoldDecay
  decay_params: {warmup_steps: 30}
  label_smoothing: 0.1
  beam_width: 4
  length_penalty: 0.6

train:
  precision: auto
  batch_type: tokens
  batch_size: 0
  effective_batch_size: 1024    # Small, so that a small corpus gives many updates.
  maximum_features_length: 200
  maximum_labels_length: 200
  max_epochs: 10
  save_summary_steps: 0.25 epochs
  keep_checkpoint_max: 2
  # Gradual unfreezing: first only the embeddings, where new tags are learnt, then the decoder, then everything.
  # stages:
  #   - {epoch: 0, freeze_layers: [encoder, decoder/layers]}
  #   - {epoch: 1, freeze_layers: [encoder]}
  #   - {epoch: 2, freeze_layers: []}

eval:
  steps: 1 epoch
  scorers: [bleu, tags]
  export_on_best: bleu
  max_exports_to_keep: 1
