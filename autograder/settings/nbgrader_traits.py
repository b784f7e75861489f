"""Every setting of nbgrader, in one of three lists: honoured, without effect on us, or refused.

A setting is listed under the class that declares it, or under a subclass for which it means
something else. One that is in no list, as from a newer nbgrader, is refused.
"""

from collections.abc import Iterable
from typing import Any


def _listed(**traits_by_class: str) -> frozenset[str]:
    return frozenset(
        f"{cls}.{trait}" for cls, traits in traits_by_class.items() for trait in traits.split()
    )


# We follow these, or hand them to the part of nbgrader that we run.
HONOURED = _listed(
    AssignLatePenalties="plugin_class",
    Authenticator="plugin_class",
    Autograde="create_student exclude_overwriting permissions",
    ClearHiddenTests="begin_test_delimeter end_test_delimeter",
    ClearMarkScheme="begin_mark_scheme_delimeter end_mark_scheme_delimeter",
    ClearSolutions="begin_solution_delimeter end_solution_delimeter code_stub text_stub",
    CourseDirectory="""
        root course_id db_url directory_structure source_directory release_directory
        submitted_directory autograded_directory feedback_directory student_id student_id_exclude
        groupshared ignore include max_file_size max_dir_size""",
    Exchange="root timezone timestamp_format",
    ExchangeCollect="before_duedate",
    ExchangeFactory="""
        exchange collect list release_assignment release_feedback submit fetch_assignment
        fetch_feedback""",
    Execute="timeout kernel_name extra_arguments",
    ExportApp="plugin_class",
    ExportPlugin="to assignment student",
    GenerateAssignment="permissions pre_convert_hook post_convert_hook preprocessors",
    GenerateFeedback="permissions preprocessors",
    HTMLExporter="exclude_input exclude_output exclude_code_cell exclude_markdown",
    IgnorePattern="enabled pattern",
    IncludeHeaderFooter="header footer",
    InstantiateTests="""
        autotest_delimiter autotest_filename comment_strs enforce_metadata hashed_delimiter
        use_salt""",
    LateSubmissionPlugin="penalty_method",
    LimitOutput="max_lines",
    NbGraderAPI="timezone timestamp_format",
)

# These change no score, no folder of ours, and nobody's view of hidden tests.
WITHOUT_EFFECT = (
    # Logging, and the choices of one command, for which ours have options of their own.
    _listed(
        Application="log_datefmt log_format log_level logging_config show_config show_config_json",
        BaseConverter="force",
        CourseDirectory="assignment_id",
        ExchangeCollect="update check_owner",
        ExchangeList="cached inbound remove",
        ExchangeReleaseAssignment="force",
        FormgradeExtension="debug",
        JupyterApp="answer_yes config_file config_file_name generate_config",
        NbGrader="logfile",
        NbGraderAPI="log_level",
    )
    # Work that nbgrader goes on doing itself.
    | _listed(
        ClearHiddenTests="enforce_metadata",
        ClearMarkScheme="enforce_metadata check_attachment_leakage",
        ClearSolutions="enforce_metadata",
        CourseDirectory="solution_directory source_with_tests_directory",
        DbAssignmentAddApp="duedate",
        DbAssignmentRemoveApp="force",
        DbStudentAddApp="email first_name last_name lms_user_id",
        DbStudentRemoveApp="force",
        Exchange="assignment_dir cache path_includes_course",
        ExchangeFetchAssignment="replace_missing_files",
        ExchangeSubmit="strict add_random_string",
        ExtractorPlugin="force zip_ext",
        FileNameCollectorPlugin="named_regexp valid_ext",
        GenerateAssignment="create_assignment no_database",
        GenerateAssignmentApp="source_with_tests",
        GenerateConfigApp="filename",
        GenerateSolution="create_assignment preprocessors permissions",
        GenerateSourceWithTests="preprocessors permissions",
        LockCells="lock_all_cells lock_grade_cells lock_readonly_cells lock_solution_cells",
        QuickStartApp="autotest force",
        UpdateApp="validate",
        Validator="""
            changed_warning failed_warning passed_warning type_changed_warning ignore_checksums
            indent invert validate_all width""",
        ZipCollectApp="""
            archive_directory collect_directory_structure collector_plugin downloaded_directory
            extracted_directory extractor_plugin force strict""",
    )
    # Talking to a kernel, and what to do where nbgrader would fail and we give a grade.
    | _listed(
        NotebookClient="""
            allow_error_names ipython_hist_file iopub_timeout record_timing shell_timeout_interval
            shutdown_kernel startup_timeout store_widget_state""",
        Execute="error_on_timeout execute_retries interrupt_on_timeout raise_on_iopub_timeout",
        OverwriteCells="add_missing_cells missing_cell_notification",
    )
    # The looks of nbgrader's pages and notebooks.
    | _listed(
        ClearOutputPreprocessor="remove_metadata_fields",
        Exporter="enabled optimistic_validation",
        HTMLExporter="""
            anchor_link_text embed_images exclude_anchor_links html_manager_semver_range jquery_url
            jupyter_widgets_base_url language_code lexer_options mathjax_url require_js_url
            sanitize_html skip_svg_encoding theme widget_renderer_url""",
        LimitOutput="max_traceback",
        NbConvertBase="display_data_priority",
        NotebookExporter="nbformat_version",
        TemplateExporter="""
            exclude_input_prompt exclude_output_prompt exclude_output_stdin exclude_unknown
            raw_mimetypes""",
    )
)

_KERNEL_HOOKS = """
    timeout_func on_notebook_start on_notebook_complete on_notebook_error on_cell_start
    on_cell_execute on_cell_complete on_cell_error"""

# Each with the one value that we accept, which is the one that nbgrader uses by default.
# Classes are given by name.
REFUSED: dict[str, Any] = {
    "Autograde.sanitize_preprocessors": [
        *("ClearOutput", "DeduplicateIds", "OverwriteKernelspec", "OverwriteCells"),
        "CheckCellMetadata",
    ],
    "Autograde.autograde_preprocessors": [
        *("Execute", "IgnorePattern", "ClearMetadataPreprocessor", "LimitOutput"),
        *("SaveAutoGrades", "AssignLatePenalties", "CheckCellMetadata"),
    ],
    "BaseConverter.exporter_class": "NotebookExporter",
    "BaseConverter.pre_convert_hook": None,
    "BaseConverter.post_convert_hook": None,
    "CourseDirectory.notebook_id": "*",
    "Exporter.default_preprocessors": [],
    "Exporter.preprocessors": [],
    "GenerateFeedback.exporter_class": "HTMLExporter",
    "HTMLExporter.file_extension": ".html",
    "InstantiateTests.sanitizers": {},
    "NbGraderPreprocessor.enabled": True,
    "NotebookClient.force_raise_errors": False,
    "NotebookClient.kernel_manager_class": "AsyncKernelManager",
    "NotebookClient.skip_cells_with_tag": "skip-execution",
    **dict.fromkeys(_listed(NotebookClient=_KERNEL_HOOKS)),
    "NotebookExporter.file_extension": ".ipynb",
    "TemplateExporter.exclude_raw": False,
    "TemplateExporter.extra_template_basedirs": [],
    "TemplateExporter.extra_template_paths": [],
    "TemplateExporter.filters": {},
    "TemplateExporter.template_extension": ".html.j2",
    "TemplateExporter.template_file": "index.html.j2",
    "TemplateExporter.template_name": "feedback",
    "TemplateExporter.template_paths": ["."],
}

# The other refused settings are about nbgrader's own notebooks, and so stop only its assignments.
REFUSED_WITH_CHECKS_TOO = _listed(
    BaseConverter="pre_convert_hook post_convert_hook", CourseDirectory="notebook_id"
)

# Of the lists of preprocessors that we honour: those that must be in them, and those that may.
_PREPROCESSORS = {
    "GenerateAssignment.preprocessors": (
        {"IncludeHeaderFooter", "ClearSolutions", "ClearHiddenTests"},
        {"InstantiateTests", "LockCells", "ClearOutput", "CheckCellMetadata", "ComputeChecksums"}
        | {"SaveCells", "ClearMarkScheme"},
    ),
    "GenerateFeedback.preprocessors": (
        set(),
        {"GetGrades", "CSSHTMLHeaderPreprocessor", "ClearHiddenTests", "ClearMarkScheme"}
        # Execute is how nbgrader's manual keeps hidden tests out of tracebacks, which we also do.
        | {"ClearOutput", "LimitOutput", "Execute"},
    ),
}


def listed_name(classes: Iterable[str], trait: str) -> str | None:
    """Return the name under which a trait is listed, given its object's class and bases."""
    names = (f"{cls}.{trait}" for cls in classes)
    lists = (HONOURED, WITHOUT_EFFECT, REFUSED)
    return next((name for name in names if any(name in each for each in lists)), None)


def is_supported(name: str | None, value: Any) -> bool:
    """Tell whether we can follow a setting, by its listed name, when it has this value."""
    if name in _PREPROCESSORS:
        needed, optional = _PREPROCESSORS[name]
        return needed <= set(by_name(value)) <= needed | optional
    if name in REFUSED:
        return bool(by_name(value) == REFUSED[name])
    return name is not None


def by_name(value: Any) -> Any:
    """Put its bare name in place of each of Jupyter's classes, whether imported or named."""
    if isinstance(value, list | tuple):
        return [by_name(each) for each in value]
    if isinstance(value, type):
        value = f"{value.__module__}.{value.__name__}"
    is_jupyters = str(value).startswith(("nbgrader.", "nbconvert.", "jupyter_client."))
    return value.rpartition(".")[2] if isinstance(value, str) and is_jupyters else value
