import pytest

from autograder.errors import UserError
from autograder.lms import read_roster
from autograder.submission.students import Student
from tests.lms.samples import BLACKBOARD, BRIGHTSPACE, CANVAS, CLASS, SAMPLES

WORKSHEET = "Identifier,Full name,Email address,Grade\n"
WORKSHEET_WITHOUT_EMAIL = "Identifier,Full name,Grade\n"


@pytest.fixture
def load(tmp_path):
    def load(content, known=(), aliases=None):
        path = tmp_path / "roster.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_roster(path, list(known), aliases)

    return load


def ids(roster):
    return [student.id for student in roster.students]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.lms)
def test_each_lms_gives_the_class_once(load, sample):
    roster = load(sample.sheet())
    assert (ids(roster), roster.notes) == (list(CLASS), [])
    assert load(sample.sheet(), roster.students) == roster


@pytest.mark.parametrize(
    "saved",
    [
        CANVAS.sheet().encode("utf-8-sig"),
        CANVAS.sheet().encode("utf-16"),
        CANVAS.sheet().encode("cp1252"),
        CANVAS.sheet().replace("ë", "e\u0308"),
        CANVAS.sheet().replace("40321", "40321.0"),
        CANVAS.sheet().replace("\n", "\r"),
        "Grades, spring\n\n" + CANVAS.sheet().replace("\n", "\r\n,,\r\n"),
        "sep=;\nlastname;FIRSTNAME;id;sis login id\nO'Sample; Zoë ;40321;zsample\n",
        "id\tfirst_name\tlast_name\tlms_user_id\nzsample\tZoë\tO'Sample\t40321\n",
    ],
    ids=range(9),
)
def test_other_ways_of_saving_give_the_same_student(load, saved):
    assert load(saved).students[0] == Student("zsample", "Zoë", "O'Sample", "", "40321")


@pytest.mark.parametrize("rows", [1, 2, 200])
@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Łukasz", "cp1250"),
        ("Dvořák", "cp1250"),
        ("Šťastný", "cp1250"),
        ("Muñoz", "cp1252"),  # which is Muńoz in Poland
        ("Yıldız", "cp1254"),  # noqa: RUF001
        ("Иван", "cp1251"),
        ("王伟", "gbk"),
        ("José", "mac_roman"),
    ],
)
def test_a_name_that_could_be_misread_is_refused_with_the_way_to_save_it(
    load, name, encoding, rows
):
    sheet = "id,last_name\n" + "".join(f"s{n},Mock\n" for n in range(rows)) + f"al,{name}\n"
    with pytest.raises(UserError, match=r'encoding of roster.csv is not clear.*"CSV UTF-8"'):
        load(sheet.encode(encoding))
    assert load(sheet.encode("utf-8-sig")).students[-1].last_name == name


@pytest.mark.parametrize("encoding", ["cp1250", "cp1252", "utf-16-le"])
def test_names_that_every_code_page_spells_alike_are_read(load, encoding):
    roster = load("id,first_name,last_name\nal,José,Müller-Šimková\n".encode(encoding))
    assert roster.students == [Student("al", "José", "Müller-Šimková")]


def test_utf8_is_never_taken_for_another_encoding(load):
    name = "扩份格裤扩份格裤"
    roster = load(f"OrgDefinedId,Username,First Name\n#S1,#{name},Zoë\n")
    assert roster.students == [Student(name, "Zoë", lms_user_id="S1")]


def test_ids_are_safe_folder_names(load):
    roster = load("id,email\n../up,\n.hid,\na+b*[c],\n0012,\n```\nExported on Monday\n")
    assert ids(roster) == ["_._up", "_hid", "a_b__c_", "0012"]
    assert "Line 7 names no student, and was passed over: Exported on Monday" in roster.notes


def test_a_participants_list_fills_in_students_known_by_login(load):
    roster = load("First name,Surname,Email address\nAl,Mock,al@example.edu\n", [Student("al")])
    assert roster.students == [Student("al", "Al", "Mock", "al@example.edu")]


def test_an_address_like_another_students_id_is_not_that_student(load):
    roster = load(WORKSHEET + "Participant 1,Al Mock,al@example.edu,\n", [Student("al", "A", "B")])
    assert ids(roster) == ["al@example.edu"]


def test_a_namesake_with_another_login_is_another_student(load):
    known = [Student("al", "Al", "Mock")]
    assert ids(load("Last Name,First Name,Username\nMock,Al,al2\n", known)) == ["al2"]


def test_a_new_worksheet_renumbers_namesakes_by_address(load):
    rows = "Participant {},Al Mock,al@a.example,\nParticipant {},Al Mock,al@b.example,\n"
    known = load(WORKSHEET + rows.format(1, 2)).students
    again = load(WORKSHEET + rows.format(9, 8), known).students
    assert [(s.id, s.lms_user_id) for s in again] == [("al@a.example", "9"), ("al@b.example", "8")]


def test_namesakes_with_nothing_to_tell_them_apart_are_not_guessed(load):
    rows = WORKSHEET_WITHOUT_EMAIL + "Participant {},Al Mock,\nParticipant {},Al Mock,\n"
    first = load(rows.format(1, 2))
    assert ids(first) == ["al_mock_1", "al_mock_2"]
    second = load(rows.format(8, 9), first.students)
    assert second.students == []
    assert "al_mock_1 or al_mock_2" in second.notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header row"),
        ("ID,Vollständiger Name,Bewertung\nTeilnehmer/in7,Al Mock,\n", "set to English"),
        ("id,email\n", "lists no students"),
        (b"PK\3\4\0\0\0\x81\x8d", "not a text file"),
        ('id,last_name\nal,"Mock\nbo,Dummy\n', "line 2: check the quotes"),
        ("id,last_name\nal,Mock, Jr\n", "line 2: more cells"),
        ("id,last_name\na+b,Mock\nA_b,Dummy\n", "line 3: A_b would share an id with line 2"),
        ("id,last_name\n1.23E+11,Mock\n", "rounded an id"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(load, content, cause):
    with pytest.raises(UserError, match=cause):
        load(content)


@pytest.mark.parametrize("sample", [CANVAS, BLACKBOARD, BRIGHTSPACE], ids=lambda each: each.lms)
def test_a_new_surname_and_login_with_the_same_lms_id_is_the_same_student(load, sample):
    known = load(sample.sheet()).students
    roster = load(sample.sheet().replace("O'Sample", "Wed").replace("zsample", "zwed"), known)
    assert (ids(roster), roster.students[0].last_name) == (list(CLASS), "Wed")
    assert roster.aliases == {"zwed": "zsample"}


def test_a_login_in_another_case_is_the_same_student(load):
    roster = load("id,last_name\nKLee,Lee\n", [Student("klee")])
    assert (roster.students, roster.aliases) == ([Student("klee", "", "Lee")], {})


def test_a_merged_login_does_not_come_back_as_a_student(load):
    known, aliases = [Student("new")], {"old": "new"}
    assert ids(load("id,last_name\nOld,Mock\n", known, aliases)) == ["new"]
    both = load("id,last_name\nold,Mock\nnew,Dummy\n", known, aliases)
    assert both.students == [Student("new", "", "Dummy")]
    assert "Line 2 was passed over" in both.notes[0]


def test_student_numbers_from_another_list_leave_the_canvas_ids(load):
    known = load(CANVAS.sheet()).students
    assert load(BLACKBOARD.sheet(), known).students == known
