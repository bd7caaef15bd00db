"""The server, with other people's clients, the requests of CAT tools, and a browser."""

import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from deep_translator import LibreTranslator
from jobs import wait_until
from libretranslatepy import LibreTranslateAPI
from selenium.webdriver.common.by import By
from serving import serving
from toy import sentence_pairs

LANGUAGES = "data={source_language: en, target_language: de}"
FILES = "--glossary served.csv --translation_memory served.tsv"
SOURCES = ["sun moon star", "wind <b>snow</b> tree rain", "hill hill sun", "star & rain + 100% wind"]


def serve(toy, options="", *settings, key=None):
    return serving(toy.command(f"--model_dir run serve {options}", LANGUAGES, *settings), toy.folder, key)


def inferred(toy, lines, options=FILES):
    words = f"--model_dir run infer --features_file - {options}"
    output = toy.run(words, LANGUAGES, "infer.output_format=jsonl", input="\n".join(lines) + "\n").stdout
    return [json.loads(line) for line in output.splitlines()]


@pytest.fixture(scope="module")
def server(fluent):
    fluent.write("served.csv", ["moon,luna"])
    fluent.write("served.tsv", ["hill hill sun\tzwei berge"])
    with serve(fluent, FILES) as running:
        yield running
    assert not re.search("moon|luna|berge|snow", running.log)


@pytest.fixture(scope="module")
def expected(fluent, server):
    translations = [each["translation"] for each in inferred(fluent, SOURCES)]
    assert ("luna" in translations[0], *translations[1:3]) == (True, "luft <b>schnee</b> baum regen", "zwei berge")
    return translations


def opus_cat(server, name, **fields):
    response = server.get(
        f"MtRestService/{name}", params={"tokenCode": 0, "srcLangCode": "en", "trgLangCode": "de"} | fields
    )
    assert response.status_code == 200, response.text
    return response.json()


def test_libretranslates_clients_get_infers_translations(server, expected):
    client = LibreTranslateAPI(server.url)
    assert [client.translate(each, "en", "de") for each in SOURCES] == expected
    assert [(each["code"], each["targets"]) for each in client.languages()] == [("de", []), ("en", ["de"])]
    assert LibreTranslator("auto", "de", api_key="any", custom_url=server.url).translate_batch(SOURCES) == expected


def test_weblates_list_comes_back_as_a_list_with_its_codes(server, expected):
    texts = server.post(q=[*SOURCES, "", "sun [X12X] star\n\n tree wind rain"], target="de-AT", api_key="")[
        "translatedText"
    ]
    assert texts[:5] == [*expected, ""]
    assert re.fullmatch(r".*\[X12X\].*\n\n baum luft regen", texts[5])


def test_html_keeps_its_scripts_and_what_is_not_for_translation(server):
    kept = ["<STYLE>sun {\n rain }</STYLE>", '<i translate="no">sun <i>rain</i> hill</i>']
    answer = server.post(q=f"{kept[0]}\nwind {kept[1]} snow tree", format="html")["translatedText"]
    assert [answer.count(each) for each in (*kept, "luft")] == [1, 1, 1]


def test_a_memorys_text_stays_text_in_html(fluent, tmp_path):
    (tmp_path / "memory.tsv").write_text("<b>sun</b> and moon\t<b>Sonne</b> & Mond <script> &amp; <bad>\n")
    with serve(fluent, f"--translation_memory {tmp_path}/memory.tsv") as own:
        answer = own.post(q="<b>sun</b> and moon", format="html")["translatedText"]
    assert answer == "<b>Sonne</b> &amp; Mond &lt;script> &amp; &lt;bad>"


def test_an_answer_has_what_infers_json_lines_have(fluent, server):
    for source, line in zip(SOURCES, inferred(fluent, SOURCES), strict=True):
        answer = server.post(q=source)
        assert answer.pop("confidence") == pytest.approx(line.pop("confidence"), abs=0.002)
        assert answer | {"translation": answer["translatedText"]} == line | {"translatedText": line["translation"]}
    assert server.post(q=SOURCES[0])["terms"] == [{"source": "moon", "translation": "luna", "used": True}]
    assert server.post(q=SOURCES[2])["match"] == {
        "source": SOURCES[2],
        "translation": "zwei berge",
        "closeness": 1,
        "exact": True,
    }
    more = server.post(q="sun star rain", alternatives=2)
    assert (more["translatedText"], len(set(more["alternatives"]))) == ("sonne stern regen", 2)
    assert len(server.post(q="sun star rain", alternatives=100_000)["alternatives"]) == 3  # The rest of the beam.


def test_the_requests_of_opus_cats_three_plug_ins(server, expected):
    assert opus_cat(server, "ListSupportedLanguagePairs") == ["en-de"]
    (tag,) = opus_cat(server, "GetLanguagePairModelTags")
    assert opus_cat(server, "GetLanguagePairModelTags", trgLangCode="fr") == []
    assert "is ready" in opus_cat(server, "CheckModelStatus", modelTag=tag)
    assert requests.post(
        f"{server.url}MtRestService/PreOrderBatch?tokenCode=0&srcLangCode=en&trgLangCode=de&modelTag=", json=SOURCES
    ).ok
    for source, translation in zip(SOURCES, expected, strict=True):
        trados = opus_cat(server, "TranslateJson", input=source, modelTag=tag)
        memoq = opus_cat(server, "TranslateJson", input=source, srcLangCode="eng", trgLangCode="ger-DE", modelTag='""')
        omegat = server.get(
            "MTRestService/TranslateJson",
            params={"input": source, "srcLangCode": "en", "trgLangCode": "de", "modelTag": ""},
        ).json()
        assert [trados["Translation"], memoq["translation"], omegat["translation"]] == [translation] * 3
        assert "".join(memoq["SegmentedTranslation"]).replace("▁", " ") == translation


def test_the_plug_ins_can_put_their_tags_back(server):
    tagged = opus_cat(server, "TranslateJson", input="wind  TAGPAIRSTART snow TAGPAIREND  tree rain")["translation"]
    assert re.split(r"\b(?:TAGPAIRSTART ?| ?TAGPAIREND)\b", tagged) == ["luft ", "schnee", " baum regen"]
    pair = opus_cat(server, "TranslateJson", input="wind snow tree rain")
    assert pair["SegmentedSourceSentence"] == ["wind", "▁snow", "▁tree", "▁rain"]
    assert set(pair["SegmentedAlignmentTargetToSource"]) == set("0123")


def test_a_model_without_placeholders_serves_variables_and_their_exact_matches(toy):
    toy.train()
    toy.write("memory.tsv", ["hill %s sun\tSonne am %s"])
    with serve(toy, "--translation_memory memory.tsv") as own:
        assert own.post(q="hill [X7X] sun")["translatedText"] == "Sonne am [X7X]"
        pair = opus_cat(own, "TranslateJson", input="sun {name} star")
        assert (pair["translation"].count("{name}"), len(pair["SegmentedAlignmentTargetToSource"]) > 0) == (1, True)


def test_each_of_many_clients_gets_its_own_answer(fluent, server):
    sources = [source for source, _ in sentence_pairs(200, 5)]
    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(lambda source: server.post(q=source)["translatedText"], sources))
    assert answers == [each["translation"] for each in inferred(fluent, sources)]


@pytest.mark.parametrize(
    ("status", "message", "request_"),
    [
        (403, "localhost", {"headers": {"Host": "rebound.example"}}),
        (403, "other web pages", {"headers": {"Origin": "http://other.example"}}),
        (403, "other web pages", {"headers": {"Origin": "null"}}),
        (403, "other web pages", {"headers": {"Sec-Fetch-Site": "cross-site"}}),
        (400, "en to de", {"target": "fr"}),
        (400, "'q'", {"q": [1]}),
        (400, "'format'", {"format": "pdf"}),
        (404, "nothing at", {"path": "other"}),
        (413, "1 MiB", {"q": ["sun"] * 400_000}),
        (413, "5000", {"q": "sun\n" * 5001}),
        (413, "16 KiB", {"q": "sun " * 5000}),
    ],
)
def test_a_refusal_names_its_cause(server, status, message, request_):
    assert message in server.post(status=status, **({"q": "sun"} | request_))["error"]


def test_a_slow_or_garbled_request_is_refused_and_holds_up_no_other(server):
    with server.connect() as slow, server.connect() as garbled:
        slow.sendall(b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 50\r\n\r\nq=")
        garbled.sendall(b"\x16\x03\x01 hello\r\n\r\n")
        assert server.post(q="sun star rain")["translatedText"] == "sonne stern regen"
        assert garbled.recv(100).startswith(b"HTTP/1.1 400")
        assert server.get("languages?" + "a" * 70_000).status_code == 431
        assert slow.recv(100).startswith(b"HTTP/1.1 408")


def test_a_key_is_needed_beyond_loopback_and_then_for_all_but_the_languages(fluent):
    assert "NMT_TRAIN_API_KEY" in fluent.run("--model_dir run serve --host 0.0.0.0 --port 0", status=2).stderr
    with serve(fluent, key="open sesame") as server:
        for wrong in (
            {},
            {"api_key": "open sesamE"},
            {"path": "models"},
            {"path": "MtRestService/TranslateJson", "input": "sun"},
        ):
            server.post(q="sun", status=403, **wrong)
        assert server.get("languages").ok
        assert server.post(q="sun", api_key="open sesame") == server.post(
            q="sun", headers={"Authorization": "Bearer open sesame"}
        )
        assert "another --port" in fluent.run(f"--model_dir run serve --port {server.port}", status=2).stderr
    assert "sesame" not in server.log


def test_each_model_follows_its_own_files_and_keeps_them_when_they_break(fluent, tmp_path):
    for name in ("one", "two"):
        (tmp_path / f"{name}.csv").write_text(f"moon,{name}moon\n")
        (tmp_path / f"{name}.yml").write_text(f"model_dir: run\ninfer: {{glossary: {tmp_path / name}.csv}}")
    with serving(
        fluent.command(f"serve --models {tmp_path}/one.yml {tmp_path}/two.yml", LANGUAGES), fluent.folder
    ) as server:

        def term(**request):
            return server.post(q="sun moon star", **request)["terms"][0]["translation"]

        assert [term(), term(model="two"), term(path="models/two/translate")] == ["onemoon", "twomoon", "twomoon"]
        (tmp_path / "two.csv").write_text("moon,selene\n")
        wait_until(lambda: term(model="two") == "selene")
        (tmp_path / "two.csv").write_text('moon,other\nsun,"unclosed\n')
        wait_until(lambda: "quote" in server.get("models").json()[1]["files"][0]["fault"])
        assert [term(), term(model="two")] == ["onemoon", "selene"]
    assert "the old one stays in use" in server.log


def test_sigterm_finishes_the_request_in_hand(fluent):
    body = json.dumps({"q": ["sun star rain"] * 300, "source": "en", "target": "de"}).encode()
    with serve(fluent) as server, server.connect() as idle, server.connect() as client:
        client.sendall(
            b"POST /translate HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n"
            % len(body)
        )
        assert b"100 Continue" in client.recv(100)
        server.process.send_signal(signal.SIGTERM)
        assert idle.recv(1) == b""
        client.sendall(body)
        assert (
            json.loads(client.makefile("rb").read().partition(b"\r\n\r\n")[2])["translatedText"]
            == ["sonne stern regen"] * 300
        )
        client.close()
        assert server.process.wait() == 0


def test_the_page_translates_and_keeps_markup_as_text(server, browser):
    def shown(selector):
        return [element.text for element in browser.find_elements(By.CSS_SELECTOR, selector)]

    markup = '<img src="x" onerror="document.title=1">'
    browser.get(server.url)
    browser.find_element(By.ID, "source").send_keys(f"sun {markup} <b>moon</b> star 42")
    browser.find_element(By.ID, "translate").click()
    wait_until(lambda: shown("#translation") != [""])
    assert shown("#translation") == [server.post(q=f"sun {markup} <b>moon</b> star 42")["translatedText"]]
    assert markup in shown("#translation")[0]
    assert (browser.title, shown("#result img, #result b")) == ("nmt-train", [])
    assert (shown("#terms li"), shown("#files li")) == (["moon: luna"], ["glossary: 1 term", "memory: 1 unit"])
    assert "The number 42 is not on both sides." in shown("#checks li")
    assert str(server.port) in [
        field.get_attribute("value") for field in browser.find_elements(By.CSS_SELECTOR, "#settings input")
    ]
