//! What the trace of a Cargo test or a command sees, and that being traced changes no verdict.
//! Each test of a shortcut tries to make it give a wrong one.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::cargo::{module, package};
use crate::support::{Sandbox, wait_until};

/// A `[command]` with no `inputs`, whose units are these shell scripts.
fn scripts(units: &[(&str, &str)]) -> Sandbox {
    let mut project = Sandbox::new();
    project.selecting();
    project.write("greentest.toml", "[command]\nlist = ['ls', 'units']\nrun = ['sh', 'units/{}']\n");
    for (name, text) in units {
        project.write(&format!("units/{name}"), text);
    }
    project
}

fn compile(project: &Sandbox, name: &str, source: &str) {
    project.write("../source.c", source).plain("cc", &format!("-o {name} ../source.c")).exits(0);
}

fn relink(project: &Sandbox, link: &str, target: &str) {
    let _ = fs::remove_file(project.root().join(link));
    symlink(target, project.root().join(link)).unwrap();
}

#[test]
fn a_command_depends_on_what_it_was_seen_to_use_and_on_nothing_else() {
    let project = scripts(&[
        ("asks", "test -s data/size"),
        ("enters", "cd current && grep -q one word"),
        ("interpreted", "./tool"),
        ("links", r#"t=$(mktemp -d); ln -s "$PWD/data" "$t/l"; grep -q one "$t/l/linked" && rm -r "$t""#),
        ("lists", r#"test "$(ls cases)" = first"#),
        ("misses", "test ! -e data/optional"),
        (
            "moves",
            r#"t=$(mktemp -d); ln data/hard "$t/h" || cp data/hard "$t/h"; grep -q one "$t/h" && rm -r "$t""#,
        ),
        ("outside", "grep -q one ../shared"),
        ("permitted", r#"test "$(stat -c %a data/key)" = 600"#),
        ("proc", "grep -q one /proc/self/cwd/data/by-proc"),
        ("writes", "mkdir -p out; date +%N > out/now; cat out/now; echo ran >> out/log"),
    ]);
    for file in ["data/size", "v1/word", "data/linked", "data/hard", "../shared", "data/key", "data/by-proc"]
    {
        project.write(file, "one");
    }
    let permit =
        |mode| fs::set_permissions(project.root().join("data/key"), fs::Permissions::from_mode(mode));
    permit(0o600).unwrap();
    project.write("cases/first", "").write("v2/word", "two").script("../shell", "exit 0");
    project.script("tool", "").write("tool", format!("#!{}\n", project.beside("shell").display()));
    relink(&project, "current", "v1");
    project.run("run").passes();
    // A hard link touches the file that it is made from.
    project.write("CHANGELOG", "").run("plan").selects(&["moves"]);

    for file in ["data/linked", "data/hard", "../shared", "data/by-proc", "data/optional", "cases/second"] {
        project.write(file, "two");
    }
    permit(0o644).unwrap();
    project.write("data/size", "").script("../shell", "exit 1");
    relink(&project, "current", "v2");
    assert_eq!(project.run("plan").with("unaffected"), ["writes"]);
    assert_eq!(project.run("run").ends(1, "failed").with("failed").len(), 10);
}

#[test]
fn a_file_that_a_unit_reads_and_then_rewrites_spoils_its_pass() {
    let project = scripts(&[("counts", "n=$(cat count); echo $((n + 1)) > count; test $n -lt 1")]);
    project.write("count", "0").run("run").passes();
    project.run("run").ends(1, "failed").because("counts", "count changed while the tests ran");
}

#[test]
fn pytest_gets_selection_although_it_keeps_caches() {
    let mut project = scripts(&[]);
    project.set("PYTHONDONTWRITEBYTECODE", "");
    // As pytest does, it reads and rewrites a cache of its own.
    let unit = |module: &str| {
        format!(
            "import os, {module}\nos.makedirs('.pytest_cache', exist_ok=True)\n\
             open('.pytest_cache/seen', 'a+').write('x')\nassert {module}.N == 1"
        )
    };
    project.write("greentest.toml", "[command]\nlist = ['printf', 'a.py\\nb.py']\nrun = ['python3', '{}']\n");
    project
        .write("a.py", unit("cart"))
        .write("b.py", unit("till"))
        .write("cart.py", "N = 1")
        .write("till.py", "N = 1");
    project.run("run").passes();
    project.run("run").passes().selects(&[]);
    // Python now takes `till` from its cache, and only asks about the source.
    project.write("b.py", unit("till") + "\n").run("run").passes().selects(&["b.py"]);
    project.write("till.py", "N = 22").run("run").ends(1, "failed").selects(&["b.py"]);
}

#[test]
fn a_server_or_a_pipe_from_outside_means_always_running_and_a_tests_own_server_does_not() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let own = r#"let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        std::net::TcpStream::connect(server.local_addr().unwrap()).unwrap();"#;
    let datagram = format!(
        r#"std::net::UdpSocket::bind("127.0.0.1:0").unwrap().send_to(b"x", "127.0.0.1:{port}").unwrap();"#
    );
    let mut project = package(&[
        ("own", &module("a", own)),
        ("stream", &module("a", &format!(r#"std::net::TcpStream::connect("127.0.0.1:{port}").unwrap();"#))),
        ("datagram", &module("a", &datagram)),
        (
            "pipe",
            &module("a", r#"std::fs::File::options().read(true).write(true).open("../pipe").unwrap();"#),
        ),
    ]);
    project.selecting();
    project.plain("mkfifo", "../pipe").exits(0);
    project.run("run").passes();
    project
        .run("plan")
        .selects(&["p/test:datagram/a", "p/test:pipe/a", "p/test:stream/a"])
        .because("stream/a", &format!("connects to 127.0.0.1:{port}"))
        .because("pipe/a", "reads from");
}

#[test]
fn a_program_that_hides_its_reads_always_runs() {
    let project = scripts(&[("ring", "./ring")]);
    let source =
        "#include <sys/syscall.h>\n#include <unistd.h>\nint main() { syscall(SYS_io_uring_setup, 0, 0); }";
    compile(&project, "ring", source);
    project.run("run").passes();
    project.run("plan").selects(&["ring"]).because("ring", "uses io_uring");
}

/// Fails under a seccomp filter, as `sudo` does.
const UNFILTERED: &str =
    "#include <sys/prctl.h>\nint main() { return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != WANTED; }";

#[test]
fn a_set_user_id_program_gets_the_untraced_verdict_whether_that_is_a_pass_or_a_failure() {
    let starts = r#"assert!(std::process::Command::new("../privileged").status().unwrap().success());"#;
    let mut project = package(&[("a", &(module("a", starts) + &module("b", "")))]);
    project.selecting();
    let install = |wanted: &str| {
        compile(&project, "../privileged", &UNFILTERED.replace("WANTED", wanted));
        fs::set_permissions(project.beside("privileged"), fs::Permissions::from_mode(0o4755)).unwrap();
    };
    install("0");
    let run = project.run("run").passes().says("running p/test:a again without tracing");
    assert_eq!(run.unit("a/b")["cases"]["passed"], 1);
    project.run("run").passes().never_says("without tracing");
    project.run("run").passes().selects(&[]);
    project.say("doctor").says("p/test:a is not traced");

    install("1");
    project.run("forget").exits(0);
    project.run("run").ends(101, "failed");
}

#[test]
fn a_failure_after_a_signal_has_interrupted_a_traced_call_is_tried_again_untraced() {
    // Untraced, `access` never waits, and so is never interrupted.
    let source = r#"#include <errno.h>
        #include <signal.h>
        #include <sys/time.h>
        #include <unistd.h>
        void on(int signal) {}
        int main() {
            sigaction(SIGALRM, &(struct sigaction){.sa_handler = on}, 0);
            setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, 0);
            for (int i = 0; i < 200000; i++) if (access(".", F_OK) && errno == EINTR) return 1;
        }"#;
    let project = scripts(&[("timer", "./timer")]);
    compile(&project, "timer", source);
    project.run("run").passes().says("a signal interrupted a traced system call");
}

#[test]
fn an_ordinary_failure_is_not_run_twice_and_a_signal_ends_a_unit_as_it_would_untraced() {
    let project = scripts(&[("fails", r#"echo fails >> "$RAN"; exit 3"#), ("killed", "kill -SEGV $$")]);
    project.run("run").ends(1, "failed").says("exit status: 3").says("SIGSEGV").never_says("without tracing");
    assert_eq!(project.ran(), ["fails"]);
}

#[test]
fn a_process_that_outlives_the_run_can_still_open_files() {
    let daemon = "(until test -e ../go; do sleep 0.05; done; cat data > ../copy) >/dev/null 2>&1 &";
    let project = scripts(&[("daemon", daemon)]);
    project.write("data", "read").run("run").passes();
    project.write("../go", "");
    wait_until(|| project.read("../copy") == "read");
}

#[test]
fn doctor_says_whether_inputs_are_traced_and_a_kernel_that_refuses_gets_the_fallback() {
    let project = scripts(&[("unit", "true")]);
    assert_eq!(project.run("doctor").json["tracing"]["works"], true);
    project.say("doctor").says("Inputs are observed by tracing");

    // Listeners do not nest, so under another greentest the kernel refuses, as some containers do.
    let inner = scripts(&[("unit", "true")]);
    let ours = format!("GREENTEST_HOME='{}' '{}'", inner.home().display(), env!("CARGO_BIN_EXE_greentest"));
    let folder = inner.root().display().to_string();
    let nested = format!("cd '{folder}'; {ours} doctor >> \"$RAN\"; {ours} run && {ours} plan >> \"$RAN\"");
    project.write("units/unit", nested).run("run").passes().says("installs a seccomp filter");
    let said = project.ran().join("\n");
    assert!(said.contains("refuses a seccomp listener") && said.contains("is run untraced"), "{said}");
}

#[test]
fn without_tracing_a_cargo_test_depends_on_the_whole_repository_and_on_its_libraries() {
    let calls = r#"#[link(name = "limit")] extern "C" { fn limit() -> i32; }
        #[test] fn it() { assert_eq!(unsafe { limit() }, 1); assert_eq!(std::fs::read("../data/n").unwrap(), b"1"); }"#;
    let mut project = package(&[("a", calls)]);
    project.selecting();
    project.set("GREENTEST_NO_TRACE", "true");
    let library = |limit: u32| {
        project.write("../source.c", format!("int limit() {{ return {limit}; }}"));
        project.plain("cc", "-shared -o ../liblimit.so ../source.c").exits(0);
    };
    // The crate is one folder of the repository, and the library lies outside that.
    let folder = project.beside("").display().to_string();
    for file in ["Cargo.toml", "src/lib.rs", "tests/a.rs"] {
        project.write(&format!("crate/{file}"), project.read(file));
        fs::remove_file(project.root().join(file)).unwrap();
    }
    let script = format!(
        r#"fn main() {{ println!("cargo::rustc-link-search={folder}\ncargo::rustc-link-arg=-Wl,-rpath,{folder}"); }}"#
    );
    project
        .write("crate/build.rs", script)
        .write(".gitignore", "data\ntarget")
        .write("data/n", "1")
        .git("init -q");
    library(1);
    let run = || project.run("run --dir crate");
    run().passes();
    run().passes().selects(&[]);
    assert_eq!(project.run("doctor").json["tracing"]["works"], false);

    project.write("data/n", "2");
    run().ends(101, "failed").because("test:a", "reads ../data/n");
    project.write("data/n", "1");
    run().passes();
    library(2);
    run().ends(101, "failed").because("test:a", "liblimit.so");
}

#[test]
fn a_variable_of_the_ci_job_counts_for_a_binary_that_names_it() {
    let reads = r#"assert_eq!(std::env::var("GITHUB_REF_NAME").unwrap(), "main");"#;
    let mut project = package(&[("reads", &module("a", reads)), ("other", &module("a", ""))]);
    project.selecting();
    project.set("GITHUB_ACTIONS", "true");
    project.set("GITHUB_REF_NAME", "main");
    project.run("run").passes();
    project.set("GITHUB_REF_NAME", "topic");
    project.run("run").ends(101, "failed").selects(&["p/test:reads/a"]);
}

#[test]
fn modules_that_clash_in_one_process_fail_even_after_they_have_passed_apart() {
    let claims = "super::SLOT.set(()).unwrap();";
    let slot = "static SLOT: std::sync::OnceLock<()> = std::sync::OnceLock::new();";
    let mut project = package(&[("all", &[&module("a", claims), &module("b", claims), slot].concat())]);
    project.selecting();
    project.run("run --budget 1kWh").passes();
    for line in ["run", "run", "run --bail"] {
        project.run(line).ends(101, "failed").selects(&["p/test:all/a", "p/test:all/b"]);
    }
}

#[test]
fn a_worktree_depends_on_its_own_copy_of_a_file_beside_the_project() {
    let project = scripts(&[]);
    let settings = "[command]\nlist = ['echo', 'unit']\nrun = ['sh', '{}']\n";
    project
        .write("app/greentest.toml", settings)
        .write("app/unit", r#"grep -q one "$(dirname "$(pwd)")/shared""#);
    project.write("shared", "one").commit("Start");
    project.run("run --dir app").passes();
    project.git("worktree add -q ../linked");
    project.write("../linked/shared", "two").run("run --dir ../linked/app").ends(1, "failed");
}
