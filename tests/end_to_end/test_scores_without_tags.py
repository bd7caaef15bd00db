"""An evaluation scores the words of each set, with that set's own tokenizer. sacreBLEU is the reference."""

import json
import re

import pytest
import sacrebleu
from conftest import REPO, lines_of, run

TAGGED = REPO / "tests/fixtures/release-526c8fd"
METRICS = {"bleu": sacrebleu.corpus_bleu, "chrf": sacrebleu.corpus_chrf, "ter": sacrebleu.corpus_ter}


def words_of(lines):
    return [re.sub(r"\{name\}", " ", re.sub(r"</?b\b[^>]*>", "", line)) for line in lines]


def test_an_evaluation_leaves_out_placeholders_and_says_so():
    model = ["--device", "cpu", "--checkpoint_path", TAGGED / "export"]
    sources = ["--features_file", TAGGED / "valid.src"]
    translations = run(*model, "infer", *sources).stdout.splitlines()
    scorers = ["--set", "eval.scorers=[bleu, chrf, ter, tags]"]
    found = json.loads(run(*model, *scorers, "eval", *sources, "--labels_file", TAGGED / "valid.tgt").stdout)
    references = lines_of(TAGGED / "valid.tgt")
    for name, metric in METRICS.items():
        assert found[name] == pytest.approx(metric(words_of(translations), [words_of(references)]).score)
        assert "|placeholders:removed|" in found[f"{name}_signature"]
    assert found["bleu"] < sacrebleu.corpus_bleu(translations, [references]).score - 10
    assert found["tags"] == 100


def bleu(*arguments):
    return json.loads(run("bleu", *arguments).stdout)


def test_the_bleu_command_removes_them_only_when_asked():
    files = ["--predictions_file", TAGGED / "valid.src", "--labels_file", TAGGED / "valid.tgt"]
    sources, references = lines_of(TAGGED / "valid.src"), lines_of(TAGGED / "valid.tgt")
    plain = bleu(*files)
    assert plain["score"] == pytest.approx(sacrebleu.corpus_bleu(sources, [references]).score)
    assert "placeholders" not in plain["signature"]
    sources, references = (
        [re.sub("&amp;|<input disabled>", "", line) for line in words_of(side)] for side in (sources, references)
    )
    expected = sacrebleu.corpus_bleu(sources, [references]).score
    assert bleu(*files, "--placeholders", "markup", "braces")["score"] == pytest.approx(expected)


def test_case_markup_becomes_capitals(toy):
    upper, end = "｟mrk_begin_case_region_U｠", "｟mrk_end_case_region_U｠"
    capital = "｟mrk_case_modifier_C｠"
    toy.write("ours", [f"{capital} the {upper} big ￭ger one {end} of {capital} ünder ｟ph：x｠ wood ￭s ￭."])
    toy.write("theirs", [f"{capital} the {upper} big ￭ger one {end} of ünder ｟ph：x｠ wood ￭s ￭."])
    found = bleu("--predictions_file", toy / "ours", "--labels_file", toy / "theirs", "--placeholders", "markup")
    expected = sacrebleu.corpus_bleu(["The BIGGER ONE of Ünder woods."], [["The BIGGER ONE of ünder woods."]])
    assert found["score"] == pytest.approx(expected.score)


def test_each_set_gets_the_tokenizer_of_its_own_language(toy):
    lines = {
        "zh": "一只狗在海滩上奔跑。",
        "ja": "犬が浜辺を走っています。",
        "th": "สุนัขวิ่งบนชายหาด",
        "de": "Ein Hund läuft.",
    }
    for language, line in lines.items():
        toy.write(f"set.{language}", [line] * 10)
    sets = {language: {"features_file": "valid.en", "labels_file": f"set.{language}"} for language in lines}
    toy.train("data={eval_features_file: null, eval_labels_file: null}", f"data.eval_sets={json.dumps(sets)}",
              options="--with_eval")  # fmt: skip
    tokenizers = {event["set"]: re.search(r"tok:(\w+)", event["bleu_signature"])[1] for event in toy.events("eval")}
    assert tokenizers == {"zh": "zh", "ja": "char", "th": "char", "de": "13a"}
    evaluate = "--checkpoint_path run eval --features_file valid.en --labels_file set.de"
    assert "tok:13a" in toy.run(evaluate).stdout
    assert "tok:intl" in toy.run(evaluate, "eval.tokenize=intl").stdout


def test_markup_earns_nothing_where_the_model_copies_it_as_text(toy):
    toy.train("train.max_step=60")
    toy.write("tagged.de", [f"<b>{line}</b>" for line in lines_of(toy / "valid.de")])
    evaluate = "--checkpoint_path run eval --features_file valid.en --labels_file"
    plain, tagged = (
        json.loads(toy.run(f"{evaluate} {name}.de", "eval.scorers=chrf").stdout) for name in ("valid", "tagged")
    )
    assert tagged["chrf"] == plain["chrf"] > 0


def test_a_model_without_placeholders_is_scored_without_those_of_the_configuration(toy):
    toy.train()
    toy.write("valid.en", ["sun %s moon %d star"])
    toy.write("valid.de", ["%s %d"])
    words = "--config toy.yml eval --features_file valid.en --labels_file valid.de --set eval.scorers=[chrf]"
    as_text, without = (
        json.loads(toy.run(words, *more).stdout)["chrf"] for more in ([], ["data.placeholders=[printf]"])
    )
    assert (as_text > 0, without) == (True, 0)
