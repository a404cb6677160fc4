#!/usr/bin/env bash
# Train the TWIX chain, run it from raw text on the dev split, and score it. Run it again to resume.
#   examples/twix.sh           on GutBrainIE, into checkpoints/
#   examples/twix.sh debug     tiny models on the bundled examples, offline, into checkpoints/debug/
set -euo pipefail
cd "$(dirname "$0")/.."

case "${1:-standard}" in
  standard) preset=standard corpus=gutbrainie dev=dev.json.gz out=checkpoints ;;
  debug) preset=debug corpus=examples dev=dev.jsonl out=checkpoints/debug ;;
  *) echo "usage: $0 [standard|debug]" >&2; exit 2 ;;
esac
train() { zoo train --preset $preset --model "$1" --output "$out/$1" "${@:2}"; }

train tagger
# The two-stage recogniser starts from the tagger's first stage. That stage has not seen the expert articles, so its
# mistakes on them are out-of-fold negatives for the classifier.
train term-extractor --stage finetune --init $out/tagger/pretrain
train term-classifier --init $out/tagger/pretrain --set extractors=$out/tagger/pretrain,$out/term-extractor
train dual-encoder
train cross-encoder --init $out/dual-encoder --set retriever=$out/dual-encoder
train atlop

zoo infer "$(zoo data $corpus)/$dev" --output $out/dev.jsonl \
  --checkpoint $out/term-extractor --checkpoint $out/term-classifier \
  --checkpoint $out/cross-encoder --checkpoint $out/atlop
zoo evaluate $out/dev.jsonl --gold $corpus --protocol gutbrainie
