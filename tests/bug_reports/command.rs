//! Situations under a `[command]` with no `inputs`.

use crate::support::Sandbox;
use crate::{both_end, compile_c};

/// A project with one unit, which checks that a shell command succeeds.
fn checking(condition: &str) -> Sandbox {
    let mut project = Sandbox::new();
    project.selecting();
    project.write("greentest.toml", "[command]\nlist = ['echo', 'only.sh']\nrun = ['sh', '{}']\n");
    project.write(
        "only.sh",
        format!("if {condition}; then echo check held; else echo check failed; exit 1; fi\n"),
    );
    project
}

/// The second run shows that there is a pass which could wrongly be reused.
#[track_caller]
fn is_green(project: &Sandbox) {
    project.run("run").passes();
    project.run("run").passes().selects(&[]);
}

#[track_caller]
fn both_fail(project: &Sandbox) {
    both_end(project, "run", "sh only.sh", 1, "check failed");
}

/// A header appears in a folder that the compiler searches before the one where it found that header last
/// time. No file that was read has changed, so the old result is reused. Here the earlier folder is new too.
///
/// Report: ccache/ccache issue 504.
#[test]
fn a_header_appears_earlier_on_the_search_path() {
    let project = checking("cc -fsyntax-only -Ilocal -Ivendor main.c");
    project.write("main.c", "#include <size.h>\n_Static_assert(SIZE == 1, \"size\");\n");
    project.write("vendor/size.h", "#define SIZE 1\n");
    is_green(&project);

    project.write("local/size.h", "#define SIZE 2\n");
    both_fail(&project);
}

/// A child process reads a file in a way that the tracer does not see, so an edit to the file is missed. Here
/// the child is linked statically, and opens the file relative to an open folder.
///
/// Report: voidzero-dev/vite-task issue 532.
#[test]
fn a_file_that_a_static_program_reads_is_edited() {
    let source = r#"#include <fcntl.h>
        #include <unistd.h>
        int main(void) {
            char first = 0;
            int file = openat(open("data", O_RDONLY | O_DIRECTORY), "level", O_RDONLY);
            return read(file, &first, 1) != 1 || first != '1';
        }"#;
    let project = checking("./reader");
    compile_c(&project, "-static", "reader", source);
    project.write("data/level", "1");
    is_green(&project);

    project.write("data/level", "2");
    both_fail(&project);
}

/// The user has set `LD_PRELOAD`, and the tracer cannot start a command that passes without it. Here the test
/// needs the preloaded library, which is then replaced.
///
/// Report: voidzero-dev/vite-task issue 340.
#[test]
fn a_library_is_preloaded_and_then_replaced() {
    let mut project = checking(r#"test "$(hostid)" = 00000001"#);
    compile_c(&project, "-shared -fPIC", "../preload.so", "long gethostid(void) { return 1; }");
    compile_c(&project, "-shared -fPIC", "../next.so", "long gethostid(void) { return 2; }");
    project.set("LD_PRELOAD", project.beside("preload.so"));
    is_green(&project);

    std::fs::rename(project.beside("next.so"), project.beside("preload.so")).unwrap();
    both_fail(&project);
}

/// A test passes and leaves a process running, such as a browser. The tracer waits for that process, so the
/// run never ends. Here the process ends when the project is deleted, or gives up after a minute and
/// leaves a note.
///
/// Report: voidzero-dev/vite-task issue 396.
#[test]
fn a_test_leaves_a_process_running() {
    let project = checking("sh start.sh");
    project.write("start.sh", "true");
    is_green(&project);

    let waits =
        r#"for turn in $(seq 300); do test -e start.sh || exit; sleep 0.2; done; echo gave up >> "$RAN""#;
    project.write("start.sh", format!("({waits}) >/dev/null 2>&1 &"));
    both_end(&project, "run", "sh only.sh", 0, "check held");
    assert_eq!(project.ran(), [""; 0], "greentest waited for the process");
}
