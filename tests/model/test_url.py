import pytest
from hypothesis import given
from hypothesis import strategies as st

from urlpulse.model.errors import BadInput
from urlpulse.model.text import is_printable
from urlpulse.model.url import MAX_URL_LENGTH, complete_url, mask_url, split_url


def normal(text):
    return split_url(complete_url(text)).normal


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("HTTP://Shop.Example", "http://shop.example/"),
        ("shop.example", "https://shop.example/"),
        ("\xa0shop.example:8443/a ", "https://shop.example:8443/a"),
        ("localhost", "https://localhost/"),
        ("db:8080", "https://db:8080/"),
        ("https://shop.example:443?q=A#top", "https://shop.example/?q=A"),
        ("http://ann:secret@shop.example:80/A%2fb/../c", "http://shop.example/A%2fb/../c"),
        ("https://Bücher.example/ü", "https://xn--bcher-kva.example/ü"),
        ("https://faß.example", "https://xn--fa-hia.example/"),
        ("_sip._tls.shop.example.", "https://_sip._tls.shop.example./"),
        ("[0:0::1]:8080", "https://[::1]:8080/"),
        ("127.0.0.1", "https://127.0.0.1/"),
    ],
)
def test_normal_form(written, expected):
    assert normal(written) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("", "shop", "ann@shop.example", "mailto:ann@shop.example", "ftp://shop.example", "http://", "1.5"),
        *("*.shop.example", "shop..example", "http://shop example", "12:30", "127.0.0.256", "127.0.0.01"),
        *("http://a.example:0", "http://a.example:65536", "http://a.example:٨٠", "http://[::1%lo]/"),
        *("http://a.example/\nHost: b", "http://a.example\\@b.example/", "http://[::g]/"),
        pytest.param("http://a.example/" + "x" * MAX_URL_LENGTH, id="too long"),
        pytest.param("x" * 1_000_000, id="far too long"),
    ],
)
def test_what_is_no_url_is_refused(text):
    with pytest.raises(BadInput):
        complete_url(text)


@pytest.mark.parametrize(
    "text", ["http://ann:s3cret@a.example:x", "ann:s3cret@a.example", "ftp://a:s3cret/@b"]
)
def test_a_refusal_hides_the_password(text):
    with pytest.raises(BadInput) as refusal:
        complete_url(text)
    assert "s3cret" not in str(refusal.value)


def test_credentials_are_masked():
    assert mask_url("https://ann:p@ss@a.example/x@y") == "https://ann:***@a.example/x@y"
    assert mask_url("https://token@a.example/") == "https://***@a.example/"


hosts = st.from_regex(r"([a-z0-9_üé-]{1,8}\.){1,3}[a-z]{2,5}", fullmatch=True)
targets = st.from_regex(r"/[A-Za-z0-9%/.,;=?&~é]{0,20}", fullmatch=True)


@given(
    hosts,
    targets,
    st.sampled_from(["", "ann:pw@"]),
    st.sampled_from(["", ":443"]),
    st.text("a/?#", max_size=3),
)
def test_spellings_share_one_form_which_keeps_the_path(host, target, login, port, fragment):
    form = normal(f"HTTPS://{login}{host.upper()}{port}{target}#{fragment}")
    assert form == normal(host + target) == normal(form)
    assert form.endswith(target)


@given(st.sampled_from(["", "http://", "https://a"]), st.text() | st.text("a1.:/@[]%#?-\\ ü。"))
def test_any_text_is_refused_in_one_line_or_has_a_stable_form(start, text):
    try:
        form = normal(start + text)
    except BadInput as error:
        assert is_printable(str(error))
    else:
        assert split_url(form).normal == form
