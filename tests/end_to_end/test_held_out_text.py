"""Text that is held out is not trained on, and init holds out runs of lines."""

import re
from itertools import pairwise

from conftest import lines_of
from toy import sentence_pairs


def write_pairs(toy, name, pairs, languages=("en", "de")):
    for side, language in enumerate(languages):
        toy.write(f"{name}.{language}", [pair[side] for pair in pairs])


def numbered_pairs(count):
    return [
        (f"line {n} {source}", f"Zeile {n} {target}") for n, (source, target) in enumerate(sentence_pairs(count, 1))
    ]


def numbers_in(path):
    return [int(re.search(r"(?:line|Zeile) (\d+)", line)[1]) for line in lines_of(path)]


def test_training_leaves_out_the_validation_text_unless_told_not_to(toy):
    pairs = numbered_pairs(200)
    write_pairs(toy, "valid", pairs[:10])
    write_pairs(toy, "train", [*pairs, pairs[0][::-1], (f"<b>{pairs[1][0].upper()}</b>.", "anders")])
    assert "190 pairs; dropped: 12 in the validation set" in toy.train()
    assert "202 pairs" in toy.train("model_dir=all", "data.filters.validation_pairs=false")


def test_init_holds_out_runs_of_lines(toy):
    write_pairs(toy, "corpus", numbered_pairs(4000))
    toy.run("init corpus.en corpus.de --memory 8GiB")
    sets = [numbers_in(toy / f"en-de/{name}.en") for name in ("valid", "test", "train")]
    assert sorted(number for numbers in sets for number in numbers) == list(range(4000))
    for numbers in sets[:2]:
        assert len(numbers) == 200
        assert 5 <= sum(after != before + 1 for before, after in pairwise(numbers)) < 10


def test_init_holds_out_whole_documents(toy):
    pairs = numbered_pairs(4000)
    write_pairs(
        toy, "corpus", [pair for start in range(0, 4000, 25) for pair in [*pairs[start : start + 25], ("", "")]]
    )
    toy.run("init corpus.en corpus.de --memory 8GiB")
    documents = [
        {number // 25 for number in numbers_in(toy / f"en-de/{name}.en")} for name in ("valid", "test", "train")
    ]
    assert [len(each) for each in documents] == [8, 8, 144]


def test_init_leaves_the_users_own_sets_out_of_every_direction_whatever_their_tags(toy):
    pairs = numbered_pairs(400)
    write_pairs(toy, "corpus", [[f'<a href="{n}">{side}</a>' for side in pair] for n, pair in enumerate(pairs)])
    write_pairs(toy, "mine", pairs[:30])
    toy.run("init corpus.en corpus.de corpus.de corpus.en --test mine.en mine.de --memory 8GiB --output_dir both")
    held = {n for path in (toy / "both").glob("*") if re.search("valid|test", path.name) for n in numbers_in(path)}
    trained = {n for path in (toy / "both").glob("*") if "train" in path.name for n in numbers_in(path)}
    assert held > set(range(30))
    assert trained == set(range(400)) - held


def test_init_refuses_a_validation_set_that_is_the_corpus(toy):
    words = "init train.en train.de --validation train.en train.de --memory 8GiB"
    assert "none is left to train on" in toy.run(words, status=2).stderr
    assert not (toy / "en-de").exists()
