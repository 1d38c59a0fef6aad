# The cedar paper's speech pipeline: SpecAugment on mel spectrograms of MP3 clips.
# Put some clips in build/clips, or change the path.
version: 1
seed: 42
source:
  files: {path: ../build/clips}
steps:
  - shuffle
  - audio.decode
  - audio.to_mono
  - audio.resample: {new_freq: 8000}
  - audio.spectrogram: {n_fft: 400, power: 2}
  - audio.time_stretch: {fixed_rate: 0.8}
  - audio.time_mask: {time_mask_param: 80}
  - audio.frequency_mask: {freq_mask_param: 80}
  - audio.mel_scale: {n_mels: 256}
  - batch: {size: 32, fields: {audio: {pad_value: 0}}}
