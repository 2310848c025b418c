"""Text, CSV and workbooks, as people save them."""

import csv
import gzip
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.lists import read
from urlpulse.lists.columns import option_named
from urlpulse.model.errors import BadInput
from urlpulse.model.kinds import KINDS
from urlpulse.model.option_values import OPTIONS

TABLE = "name,url,interval\nCafé one,https://a.example/x,30\nBlog,b.example:8443,5m\n"
MONITORS = [
    {"url": "https://a.example/x", "name": "Café one", "interval": 30},
    {"url": "https://b.example:8443", "name": "Blog", "interval": 300},
]
SAVED = {
    "plain": TABLE,
    **{name: TABLE.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    "gzip": gzip.compress(TABLE.encode()),
    "crlf": TABLE.replace("\n", "\r\n"),
    "cr": TABLE.replace("\n", "\r"),
    "semicolons": TABLE.replace(",", ";"),
    "tabs": TABLE.replace(",", "\t"),
    "excel hint": "sep=;\n" + TABLE.replace(",", ";"),
    "title": "Our sites, 2030\nExported: today\n\n" + TABLE,
    "capitals": TABLE.replace("name,url,interval", "NAME , URL,Interval "),
    "other names": TABLE.replace("name,url,interval", "Site name,Web Address,Check interval"),
    "empty rows": TABLE.replace("\nBlog", "\n\n,,\n  \nBlog") + ",,\n",
    "comments": '# from the CMDB, "unchecked\n' + TABLE + "#Old,https://old.example,30\n",
    "header as a comment": "# " + TABLE,
    "spaces": TABLE.replace(",", " ,\xa0").replace("é o", "é\xa0o"),
    "decomposed accents": TABLE.replace("é", "e\u0301"),
    "joined files": TABLE.replace("Blog", "name,url,interval\nBlog"),
    "code fence": f"```csv\n{TABLE}```\n",
}


def places(notes):
    return [note["where"] for note in notes]


@pytest.mark.parametrize("how", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(how):
    found = read(SAVED[how])
    assert (found.options, found.skipped, found.notes.unread) == (MONITORS, [], 0)
    named = {"cp1252": ["the list"], "title": ["line 1", "line 2"], "comments": ["line 5"]}
    assert places(found.notes.warnings) == named.get(how, [])


def test_every_option_is_a_column_by_its_name_and_by_its_flag():
    for name, option in OPTIONS.items():
        is_everyday = name in ("auth", "grace", "locations", "quorum", "steps", "cron", "timezone", "target")
        spellings = [name] if is_everyday else [name, name.upper(), option.flag]
        assert {option_named(each) for each in spellings} == {(name, "")}


def test_a_long_description_is_cut_and_costs_no_row():
    (monitor,) = read(f'url,Description\nhttps://a.example,"one\x07two{"x" * 2000}"\n').options
    assert monitor["description"] == "one two" + "x" * 992 + "…"


def test_text_has_one_url_a_line():
    found = read(
        "Domain\n# shops\nHTTP://a.example/#top  # main\n\n\xa0b.example\u200b\n<https://c.example/?ids=1,2;3>\n"
        "ann@a.example\n1. https://d.example\nhttps://e.example, https://f.example\nftp://g.example\nB.example/"
    )
    assert found.urls == [
        "HTTP://a.example/#top",
        "https://b.example",
        "https://c.example/?ids=1,2;3",
        *(f"https://{name}.example" for name in "def"),
    ]
    assert found.skipped == [
        "line 7: 'ann@a.example' is not a URL",
        "line 10: 'ftp://g.example' is not an http or https URL,"
        f" nor of another kind ({', '.join([*KINDS][2:])})",
    ]
    assert found.notes.repeats == 1


def test_commas_within_every_url_do_not_make_columns():
    found = read("https://a.example/@1,2\nhttps://a.example/@3,4\n")
    assert found.urls == ["https://a.example/@1,2", "https://a.example/@3,4"]
    assert "--format csv" in found.warnings[0]


def test_a_bad_first_line_is_not_taken_for_a_header():
    assert read("not a url\nhttps://a.example\n").skipped == ["line 1: 'not a url' is not a URL"]


@pytest.mark.parametrize(
    "table",
    [
        "1,a.example\n2,b.example\n",
        "Shop;https://a.example;ann@a.example\nBlog;https://b.example;bo@b.example\n",
        "Kunde,Ziel\nShop,a.example\nBlog,b.example\n",
        "contact,rootDomain,IP address\nann.lee,a.example,127.0.0.1\nbo.li,b.example,127.0.0.2\n",
        "logo,site\nhttps://c.example/a.png,a.example\nhttps://c.example/b.png,b.example\n",
        "name,link\nold.example,a.example\nnew.example,b.example\n",
        "owner.name (login),url\nann.lee,a.example\nbo.li,b.example\n",
        "#,Website\n1,a.example\n2,b.example\n",
        "Source,https://cmdb.example\n\nname,url\nShop,a.example\nBlog,b.example\n",
    ],
)
def test_the_url_column_is_found(table):
    found = read(table)
    assert (found.urls, found.skipped) == (["https://a.example", "https://b.example"], [])


@pytest.mark.parametrize("header", ["homepage,api\n", "Hostname,Website\n", ""])
def test_two_columns_of_urls_need_a_choice(header):
    table = header + "https://a.example,https://b.example\n"
    with pytest.raises(BadInput, match=r"more than one column .* --column"):
        read(table)
    assert read(table, column="2").urls == ["https://b.example"]


def test_a_column_is_chosen_by_name():
    table = "url,Backup URL\na.example,b.example\n"
    assert read(table, column="backup_url").urls == ["https://b.example"]
    assert "'Backup URL'" in read(table).warnings[0]
    with pytest.raises(BadInput, match="has no column 'x'; it has 'url', 'Backup URL'"):
        read(table, column="x")


def test_cells_become_options():
    table = (
        "url;Interval (min);timeout;group;tags;headers;expect-text;paused\n"
        'a.example;5;2,5;eu;"web, prod";"A: 1\nB: 2";"[""x"", ""y""]";TRUE\n'
    )
    assert read(table, defaults={"interval": 10, "failures": 3}).options == [
        {
            "url": "https://a.example",
            "interval": 300,
            "timeout": 2.5,
            "tags": ["eu", "prod", "web"],
            "headers": {"A": "1", "B": "2"},
            "expect_text": ["x", "y"],
            "paused": True,
            "failures": 3,
        }
    ]


def test_a_row_with_a_bad_option_still_names_its_monitor():
    found = read("url,interval\na.example,soon\nb.example,5\nb.example,6\n,7\n")
    assert found.kept == list(read("a.example").by_id)
    assert [why.split(": ")[0] for why in found.skipped] == ["line 2", "line 4", "line 5"]
    assert found.options == [{"url": "https://b.example", "interval": 5}]


def test_only_a_local_list_names_files():
    table = "url,ca_file\na.example,/ca.pem\n"
    assert "only a local list" in read(table).skipped[0]
    assert read(table, local=True).options[0]["ca_file"] == "/ca.pem"


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append([cell[0] if isinstance(cell, tuple) else cell for cell in row])
            for at, cell in enumerate(row, 1):
                if isinstance(cell, tuple):  # text, and where it links to
                    sheet.cell(sheet.max_row, at).hyperlink = cell[1]
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_a_workbook_is_read_from_its_first_sheet_with_urls():
    rows = [["Sites"], [], ["Name", "URL", "Interval"], ["Café one", "https://a.example/x", 30.0]]
    book = workbook(Cover=[["Hello"]], Live=[*rows, ["Blog", "b.example:8443", "5m"]], Old=[["c.example"]])
    found = read(book)
    assert found.options == MONITORS
    assert found.warnings == [
        "row 1: stands above the header, and was not read",
        "sheet 'Old': has URLs too, but was not read; choose it with --sheet",
    ]
    assert read(book, sheet="old").urls == ["https://c.example"]
    with pytest.raises(BadInput, match="half written"):
        read(book[: len(book) // 2])


@pytest.mark.parametrize("header", ["Link", "URL"])
def test_a_link_gives_its_target_unless_its_text_is_a_url(header):
    shop = ["Shop", ("Open", "https://a.example/")]
    blog = [("Blog", "https://cmdb.example/2"), ("b.example", "https://old.example/")]
    expected = [{"url": "https://a.example/", "name": "Shop"}, {"url": "https://b.example", "name": "Blog"}]
    assert read(workbook(Sites=[["Name", header], shop])).options == expected[:1]
    assert read(workbook(Sites=[["Name", header], shop, blog])).options == expected


records = st.lists(
    st.tuples(
        st.from_regex(r"[a-z0-9,;=?]{0,8}", fullmatch=True), st.text('abé ,;"|', min_size=1, max_size=9)
    ),
    min_size=1,
    max_size=6,
)


@given(records, st.sampled_from(",;\t"), st.sampled_from(["utf-8", "utf-16", "cp1252"]), st.booleans())
def test_what_a_csv_writer_wrote_is_read_back(rows, separator, encoding, url_first):
    expected = [
        {"url": f"https://h{at}.example/{path}", "name": " ".join(f"n{name}".split())}
        for at, (path, name) in enumerate(rows)
    ]
    names = ["url", "name"] if url_first else ["name", "url"]
    writer = csv.DictWriter(text := io.StringIO(), names, delimiter=separator)
    writer.writeheader()
    writer.writerows(expected)
    named = encoding if encoding == "cp1252" else None  # made-up words tell no code page
    assert read(text.getvalue().encode(encoding), encoding=named).options == expected


def test_a_row_that_lost_its_url_still_names_its_monitor_by_id():
    for content in ("id,url\na,a.example\nb,\n", '[{"id": "a", "url": "a.example"}, {"id": "b"}]'):
        found = read(content)
        assert (list(found.by_id), found.kept) == (["a"], ["b"])
        assert found.skipped[0].endswith("has no URL")


def test_a_point_that_may_divide_thousands_is_not_guessed():
    found = read("url;interval\na.example;1.800\nb.example;1.5\n")
    assert found.skipped == ["line 2: interval: '1.800' may be 1.8 or 1800; write one of those"]
    assert (found.options, len(found.kept)) == ([{"url": "https://b.example", "interval": 1.5}], 1)


@pytest.mark.parametrize(
    "content",
    [
        "Shop #1,a.example/x\nShop #2,b.example/y\n",
        "name,url\nShop,a.example/x  # the main one\nBlog,b.example/y\n",
        "a.example/x # shop, main\nb.example/y # blog, old\n",
        "a.example/x,\nb.example/y\n",
        "Our sites:\n  a.example/x\n  b.example/y\n",
    ],
)
def test_what_people_type_around_a_url_is_not_part_of_it(content):
    found = read(content)
    assert (found.urls, found.skipped) == (["https://a.example/x", "https://b.example/y"], [])


def test_a_row_that_may_have_been_misread_is_named():
    found = read("name,url\n#1 Store,a.example\n#Old,b.example\nShop,c.example/?ids=1,2\n")
    assert found.urls == ["https://c.example/?ids=1"]
    assert found.warnings[-3:] == [
        "line 2: starts with #, so it was taken for a comment",
        "line 3: starts with #, so it was taken for a comment",
        "line 4: has more cells than the header; if they belong to the URL, quote it",
    ]


@pytest.mark.parametrize(
    "content", ["url,site\na.example,b.example\n", '[{"url": "a.example", "site": "b.example"}]']
)
def test_the_column_named_url_wins_and_its_rival_is_named(content):
    found = read(content)
    assert found.urls == ["https://a.example"]
    assert found.warnings[0].endswith("there are URLs in 'site' too; --column chooses")
    assert "--column" not in str(read(content, column="url").warnings)


def test_a_column_named_url_that_holds_none_does_not_win():
    assert read("url,site\nyes,a.example\n").urls == ["https://a.example"]


def test_urls_are_found_below_many_blank_cells():
    found = read("name,Website\n" + "Printer,\n" * 300 + "Shop,a.example\n")
    assert (found.urls, found.notes.skipped_count) == (["https://a.example"], 300)


def test_an_inventorys_everyday_columns_set_no_option():
    found = read("URL,From,Locations,Auth,Grace,Quorum,Target\nhttps://a.example,Ann,Paris,SSO,yes,3,prod\n")
    assert (found.options, found.skipped) == ([{"url": "https://a.example"}], [])
    assert "line 1: 'Locations' was not read; if it means the option, write 'locations'" in found.warnings
    found = read("url,from,locations,Grace (min)\nhttps://a.example,ann,paris,\npush://job,,,5\n")
    assert found.options == [
        {"url": "https://a.example", "locations": ["paris"]},
        {"url": "push://job", "grace": 300},
    ]


def test_a_time_zone_is_read_only_for_a_job():
    found = read("url,cron,timezone\nhttps://a.example/,,Eastern\npush://job,30 2 * * *,Europe/Berlin\n")
    job = {"url": "push://job", "cron": "30 2 * * *", "timezone": "Europe/Berlin"}
    assert found.options == [{"url": "https://a.example/"}, job]
    assert not read("url,timezone\npush://job,Europe/Berlin\n").skipped


@pytest.mark.parametrize("header", ["App,URL\n", "Kunde,Ziel\n", ""])
@pytest.mark.parametrize("bad", ["htps://a.example", "https//a.example", "a..example", "ann@a.example"])
def test_a_first_row_with_a_bad_url_is_skipped_and_no_header(header, bad):
    found = read(f"{header}Main Site,{bad}\nBlog,https://b.example\nShop,https://c.example\n")
    assert found.urls == ["https://b.example", "https://c.example"]
    assert places(found.notes.skipped) == ["line 2" if header else "line 1"]


@pytest.mark.parametrize("row", ["Main Site,TBD", "Main Site,", "Old site,no website"])
def test_a_first_row_without_a_url_does_not_replace_the_header(row):
    found = read(f"App,URL\n{row}\nBlog,https://b.example\n")
    assert (found.urls, places(found.notes.skipped)) == (["https://b.example"], ["line 2"])


@pytest.mark.parametrize("title", ["v1.2 export", "01.02.2030,Ann", "Sites,2030"])
def test_a_title_is_neither_a_row_nor_the_header(title):
    found = read(f"{title}\nZiel,Name\na.example,Shop\n")
    assert (found.options, found.skipped) == ([{"url": "https://a.example", "name": "Shop"}], [])


def test_a_guessed_header_is_named_with_the_rows_above_it():
    found = read("Bericht\nKunde,Ziel\nShop,offen\nBlog,https://b.example\n")
    assert {*places(found.notes.warnings)} == {"line 1", "line 2", "line 3"}


@pytest.mark.parametrize("separator", ",;|")
@pytest.mark.parametrize("header", [",hash,seen", "Ziel,Kunde,seit"])
def test_a_header_as_wide_as_the_rows_makes_columns_of_what_could_be_one_url(header, separator):
    rows = "https://a.example/x,1e,2020\nhttps://b.example/y,2f,2021\n".replace(",", separator)
    found = read(f"{header.replace(',', separator)}\n{rows}")
    assert (found.urls, found.skipped) == (["https://a.example/x", "https://b.example/y"], [])
    assert read(rows).notes.unread == 1


@pytest.mark.parametrize(
    ("content", "where"),
    [
        ('name,url\n"Shop,https://a.example\n"Blog",https://b.example\n', "line 2"),
        ("name,url\n#support,https://a.example\nBlog,https://b.example\n", "line 2"),
        ("```https://a.example```\nhttps://b.example\n", "line 1"),
        ("Host\nweb\nhttps://b.example\n", "line 2"),
        ("<urlset>\n<url><link>a</link></url>\n<url><loc>https://b.example</loc></url></urlset>", "line 2"),
    ],
    ids=["stray quote", "like a comment", "like a fence", "like a header", "no loc"],
)
def test_a_row_that_gives_no_monitor_is_named(content, where):
    found = read(content)
    assert (found.urls, places(found.notes.skipped + found.notes.warnings)) == (
        ["https://b.example"],
        [where],
    )
