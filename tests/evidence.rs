//! Attempts to make each of Maven's shortcuts give a wrong verdict. Each takes several builds, so `.ci/run` runs them.

mod support;

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};

use support::java::{CART, MavenProject, POM, Pom, dependency, plugin, shop};

const EXEC: &str = "org.codehaus.mojo:exec-maven-plugin:3.5.0";

const WORD_IS_ONE: &str =
    r#"Probe.check(new java.util.Scanner(getClass().getResourceAsStream("/word")).next().equals("one"));"#;

/// A project whose build runs this Java code inside Maven's JVM, and whose test needs the resource `word`.
fn with_build_step(code: &str) -> MavenProject {
    let project = shop(Pom {
        plugins: &plugin(EXEC, "process-classes", "java", "<mainClass>t.Step</mainClass>"),
        ..POM
    });
    let step = format!(
        r#"package t; import java.nio.file.*; public class Step {{
            static void write(String word) throws Exception {{ Files.write(Paths.get("target/classes/word"), word.getBytes()); }}
            public static void main(String[] words) throws Exception {{ {code} }} }}"#
    );
    project.write("src/main/java/t/Step.java", step);
    project.test("WordTest", WORD_IS_ONE);
    project
}

#[test]
fn what_a_plugins_child_process_reads_or_lists_outside_the_project_is_an_input_of_the_build() {
    let script = "<executable>sh</executable><arguments><argument>-c</argument>
        <argument>cat ../contracts/* node_modules/end > target/classes/word</argument></arguments>";
    let project = shop(Pom { plugins: &plugin(EXEC, "process-classes", "exec", script), ..POM });
    project.write("../contracts/b", "on").write("node_modules/end", "e");
    project.test("WordTest", WORD_IS_ONE);
    project.run("run").passes();
    project.write("../unrelated", "").run("run").passes().builds("none");
    for (file, bad, good) in
        [("../contracts/b", "x", "on"), ("node_modules/end", "x", "e"), ("../contracts/a", "x", "")]
    {
        project.write(file, bad).run("run").ends(1, "failed");
        project.write(file, good).run("run").passes();
    }
}

#[test]
fn without_tracing_the_repository_and_the_files_that_a_plugin_names_are_inputs_of_the_build() {
    let copies = "<outputDirectory>target/classes</outputDirectory><filters><filter>../filter</filter></filters>
        <resources><resource><directory>templates</directory><filtering>true</filtering></resource></resources>";
    let plugins =
        plugin("org.apache.maven.plugins:maven-resources-plugin:3.3.1", "validate", "copy-resources", "")
            .replace("</goals>", &format!("</goals><configuration>{copies}</configuration>"));
    let mut project = shop(Pom { plugins: &plugins, ..POM });
    project.set("GREENTEST_NO_TRACE", "true");
    project.write("templates/word", "${word}").write("../filter", "word=one");
    project.test("WordTest", WORD_IS_ONE);
    let kept = r#"Probe.check(getClass().getResourceAsStream("/node_modules/kept").read() == '1');"#;
    project.write("src/test/resources/node_modules/kept", "1");
    project.test("KeptTest", kept).run("run").passes();
    project.run("run").passes().builds("none");
    project.edit(CART, "return 10", "return 11");
    project.run("run").passes().builds("narrow");
    project.write("../filter", "word=two").run("run").ends(1, "failed");
    project.write("../filter", "word=one").run("run").passes();
    project.write("src/test/resources/node_modules/kept", "2").run("run").ends(1, "failed");
}

#[test]
fn a_build_that_asks_a_server_is_never_spared() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let project =
        with_build_step(&format!(r#"new java.net.Socket("127.0.0.1", {port}).close(); write("one");"#));
    project.run("run").passes();
    drop(server);
    project.run("run").ends(1, "build-failed");
}

#[test]
fn a_plugin_keeps_neither_its_static_fields_nor_the_locale_from_one_build_to_the_next() {
    // The task is loaded with the plugin, and reads its file only once.
    let tasks = r#"<target><taskdef name="stamp" classname="t.Stamp"/><stamp/></target>"#;
    let library = "<dependencies><dependency><groupId>t</groupId><artifactId>stamp</artifactId><version>1</version>
        <scope>system</scope><systemPath>${basedir}/../stamp.jar</systemPath></dependency></dependencies><executions>";
    let plugins =
        plugin("org.apache.maven.plugins:maven-antrun-plugin:3.1.0", "process-classes", "run", tasks);
    let project = shop(Pom { plugins: &plugins.replace("<executions>", library), ..POM });
    let stamp = r#"package t; import java.nio.file.*; import java.util.Locale; public class Stamp { static byte[] word;
        public void execute() throws Exception {
            if (word == null && !Locale.getDefault().equals(Locale.KOREA)) word = Files.readAllBytes(Paths.get("../word"));
            if (word != null) Files.write(Paths.get("target/classes/word"), word);
            Locale.setDefault(Locale.KOREA); } }"#;
    project
        .write("../stamp/t/Stamp.java", stamp)
        .plain("javac", "--release 8 ../stamp/t/Stamp.java")
        .exits(0);
    project.plain("jar", "cf ../stamp.jar -C ../stamp t").exits(0);
    project.write("../word", "one");
    project.test("WordTest", WORD_IS_ONE).run("run").passes();
    project.write("../word", "two").run("run").ends(1, "failed").builds("warm");
}

#[test]
fn a_narrow_compile_never_builds_on_classes_that_another_set_up_has_left() {
    let project = shop(POM);
    project.edit(CART, "public int count()", "public void add(int line) {} public int count()");
    let named = r#"Probe.check(Cart.class.getMethod("add", int.class).getParameters()[0].isNamePresent());"#;
    project.write("src/main/java/t/Other.java", "package t; class Other { int n() { return 1; } }");
    project.test("NameTest", named);
    project.plain("mvn", "-B test-compile").exits(0);
    // Maven does not notice this, until an edit makes it compile the module.
    project.edit("pom.xml", "parameters>true<", "parameters>false<");
    project.run("run").passes();
    project.edit("src/main/java/t/Other.java", "return 1", "return 2");
    project.run("run").ends(1, "failed").builds("warm").says("may have been compiled under another set-up");

    project.edit("pom.xml", "parameters>false<", "parameters>true<");
    project.run("run").passes();
    project.edit("src/main/java/t/Other.java", "return 2", "return 3");
    project.run("run").passes().builds("narrow");
}

#[test]
fn the_jvm_is_asked_for_its_locale_and_zone_with_and_without_tracing() {
    let mut project = shop(Pom { configuration: "<jvm>${basedir}/../jdk/bin/java</jvm>", ..POM });
    // Like macOS's `java`, it takes these from a place that only it knows.
    let settings = project.beside("settings");
    project.script("../jdk/bin/java", &format!(r#"exec java $(cat '{}') "$@""#, settings.display()));
    let usual = r#"Probe.check("i".toUpperCase().equals("I") && java.util.TimeZone.getDefault().getRawOffset() == 0);"#;
    project.test("UsualTest", usual);
    for (no_trace, bad, reason) in
        [("false", "-Duser.language=tr", "locale"), ("true", "-Duser.timezone=Asia/Tokyo", "time zone")]
    {
        project.set("GREENTEST_NO_TRACE", no_trace);
        project.write("../settings", "-Duser.timezone=UTC").run("run").passes();
        project.run("run").passes().builds("none");
        project.write("../settings", format!("-Duser.timezone=UTC {bad}"));
        project.run("run").ends(1, "failed").because("UsualTest", reason);
    }
}

#[test]
fn what_another_agent_reads_counts_and_one_that_starts_before_ours_means_always_running() {
    let mut project = shop(Pom { configuration: "<argLine>-javaagent:../agent.jar</argLine>", ..POM });
    let agent = r#"public class Tag { public static void premain(String unused) throws Exception {
        System.setProperty("tag", "" + (char) new java.io.FileReader("../unnamed").read()); } }"#;
    project.write("../agent/Tag.java", agent).write("../manifest", "Premain-Class: Tag\n");
    project.plain("javac", "--release 8 ../agent/Tag.java").exits(0);
    project.plain("jar", "cfm ../agent.jar ../manifest -C ../agent Tag.class").exits(0);
    project.write("../unnamed", "a");
    project.test("TagTest", r#"Probe.check(System.getProperty("tag").equals("a"));"#);
    project.run("run").passes();
    project.run("run").passes().selects(&[]);
    project.write("../unnamed", "b").run("run").ends(1, "failed").because("TagTest", "unnamed");

    project.set("JAVA_TOOL_OPTIONS", "-javaagent:../agent.jar");
    project.write("../unnamed", "a").run("run").passes();
    project.run("plan").because("TotalTest", "whose reads cannot be seen");
}

#[test]
fn with_no_fork_mavens_own_options_and_classes_reached_by_reflection_count() {
    let mut project = shop(Pom { configuration: "<forkCount>0</forkCount>", ..POM });
    let hidden = r#"Probe.check(System.getProperty("mode") == null && (int) Class.forName("t." + "cart".replace("ca", "Ca"))
        .getMethod("total").invoke(Class.forName("t." + "cart".replace("ca", "Ca")).getConstructor().newInstance()) == 10);"#;
    project.test("HiddenTest", hidden).run("run").passes();
    project.edit(CART, "return 10", "return 11");
    assert_eq!(project.run("run").ends(1, "failed").with("failed"), ["HiddenTest"]);
    project.edit(CART, "return 11", "return 10");
    project.run("run").passes();
    project
        .script("../bin/mvn", r#"PATH=${PATH#*:} MAVEN_OPTS="$MAVEN_OPTS $(cat ../options)" exec mvn "$@""#);
    project.use_stand_ins();
    project.write("../options", "").run("run").passes();
    project
        .write("../options", "-Dmode=bad")
        .run("run")
        .ends(1, "failed")
        .because("HiddenTest", "Maven's own JVM");
}

#[test]
fn what_a_class_leaves_in_an_embedded_database_counts_for_the_next() {
    let project = shop(Pom { dependencies: &dependency("com.h2database:h2:2.2.224"), ..POM });
    let rates = r#"package t; import java.sql.*; public class Rates { public static int vat() throws Exception {
        try (Connection db = DriverManager.getConnection("jdbc:h2:mem:rates;DB_CLOSE_DELAY=-1")) {
            if (!db.getMetaData().getTables(null, null, "RATE", null).next()) create(db);
            ResultSet row = db.createStatement().executeQuery("SELECT * FROM rate"); row.next(); return row.getInt(1); } }
        static void create(Connection db) throws Exception { db.createStatement().execute("CREATE TABLE rate AS SELECT 1"); } }"#;
    project.write("src/main/java/t/Rates.java", rates);
    project
        .test("ZFirstTest", "Rates.vat();")
        .test("LaterTest", "Probe.check(Rates.vat() == 1);")
        .run("run")
        .passes();
    project.edit("src/main/java/t/Rates.java", "SELECT 1", "SELECT 2");
    project.run("run").ends(1, "failed").selects(&["LaterTest", "ZFirstTest"]);
}

fn gate(minimum: &str) -> String {
    let rule = format!(
        "<rules><rule><limits><limit><counter>METHOD</counter><minimum>{minimum}</minimum></limit></limits></rule></rules>"
    );
    let agent = "<executions><execution><id>agent</id><goals><goal>prepare-agent</goal></goals></execution>";
    plugin("org.jacoco:jacoco-maven-plugin:0.8.14", "test", "check", &rule).replace("<executions>", agent)
}

#[test]
fn a_coverage_gate_judges_every_test_and_is_not_passed_over_by_a_narrow_compile() {
    let project = shop(Pom { plugins: &gate("1.0"), ..POM });
    project.run("run").passes();
    project.run("run").passes().builds("none");
    project.edit(CART, "return 10", "return 11");
    project
        .run("run")
        .passes()
        .selects(&["CountTest", "TotalTest"])
        .because("CountTest", "its coverage of the class Cart is out of date");
    project.test("OtherTest", "").run("run").passes().selects(&["OtherTest"]);
    // It changes no interface, so that a narrow compile could take it.
    project.edit(CART, "return 11", "Runnable never = () -> {}; return 11");
    project.ran();
    project.run("run").ends(1, "build-failed").says("Coverage checks have not been met");
    assert_eq!(project.ran().len(), 2);
}

#[test]
fn a_second_maven_runs_the_tests_again_for_the_step_that_judges_them() {
    let judge = plugin(EXEC, "test", "java", "<mainClass>t.Judge</mainClass>");
    let project = shop(Pom { plugins: &judge, ..POM });
    let source = r#"package t; import java.io.File; public class Judge { public static void main(String[] words) {
        if (new File("../strict").exists() && new File("target/surefire-reports").exists()) throw new IllegalStateException(); } }"#;
    project.write("src/main/java/t/Judge.java", source).run("run clean test").passes();
    let run = project.write("../strict", "").run("run clean test").ends(1, "build-failed");
    run.because("TotalTest", "may judge their results");
}

#[test]
fn a_step_that_fails_only_with_our_jvm_options_is_tried_again_without_them() {
    let picky = r#"if (java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments().toString()
        .contains("TieredStopAtLevel")) throw new IllegalStateException(); write("one");"#;
    let mut project = with_build_step(picky);
    project.set("MAVEN_OPTS", "");
    project.run("run").passes().says("exec-maven-plugin failed with greentest's options");
    project.edit(CART, "return 10", "return 11");
    project.run("run --no-narrow").passes().builds("warm").never_says("failed with");
    project.run("run package").passes().never_says("failed with");
    project.run("run --select affected package").passes().says("failed with greentest's options");
}

#[test]
fn a_crash_of_javac_is_tried_again_and_an_ordinary_compile_error_is_not() {
    let mut project = shop(POM);
    project.set("MAVEN_OPTS", "");
    project.script("mvnw", r#"test "$2" = -v || echo started >> "$RAN"; exec mvn "$@""#);
    let starts = || project.ran().iter().filter(|line| *line == "started").count();
    project.edit(CART, "return 10", "return nothing");
    project.run("run --no-resident").ends(1, "build-failed");
    assert_eq!(starts(), 1);
    // No stack is deep enough for this.
    project.edit(CART, "nothing", &format!("new StringBuilder(){}.length()", ".append(1)".repeat(20_000)));
    project.run("run --no-resident").ends(1, "build-failed");
    assert_eq!(starts(), 2);
}

#[test]
fn a_test_that_needs_a_set_user_id_program_gets_the_plain_commands_verdict() {
    let project = shop(POM);
    let source = "#include <sys/prctl.h>\nint main() { return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); }";
    project.write("../source.c", source).plain("cc", "-o ../privileged ../source.c").exits(0);
    fs::set_permissions(project.beside("privileged"), fs::Permissions::from_mode(0o4755)).unwrap();
    project.test("SudoTest", r#"Probe.check(new ProcessBuilder("../privileged").start().waitFor() == 0);"#);
    project.run("run").exits(0).says("tracing may have changed how the build ended");
    project.run("run").passes();
}

#[test]
fn a_test_that_tracing_slows_past_its_time_limit_gets_the_plain_commands_verdict() {
    let project = shop(POM);
    project.run("run").passes();
    let burst = r#"for (int i = 0; i < 70_000; i++) new java.io.File("/").canRead();"#;
    let is_untraced = r#"java.nio.file.Files.readAllLines(java.nio.file.Paths.get("/proc/self/status"))
        .contains("NoNewPrivs:\t0")"#;
    // The test stands in for one with a time limit: it fails exactly if its calls were traced. It is repeated, since
    // on a busy machine one burst may take so long that tracing is a small share of it.
    let test =
        format!("@RepeatedTest(6) void it() throws Exception {{ {burst} Probe.check({is_untraced}); }}");
    project.class("BusyTest", &format!("class BusyTest {{ {test} }}"));
    project.run("run --rerun-policy none").exits(0).says("tracing slowed it down");

    // One test's calls do not put another test's failure in doubt.
    project.test("BusyTest", burst).test("WrongTest", "Probe.check(false);");
    project.run("run --rerun-policy none").ends(1, "failed").never_says("tracing");
}

#[test]
fn a_temporary_folder_behind_a_link_is_one_folder_under_both_names() {
    let project = shop(Pom { configuration: "<argLine>-Djava.io.tmpdir=${env.RAN}-link</argLine>", ..POM });
    project.write("../private/keep", "");
    symlink(project.beside("private"), project.beside("ran-link")).unwrap();
    let resolves = r#"java.nio.file.Path file = java.nio.file.Files.createTempFile("t", "");
        java.nio.file.Files.readAllBytes(file.toRealPath()); java.nio.file.Files.delete(file);"#;
    project.test("RealPathTest", resolves).run("run").passes();
    project.run("plan").selects(&[]);
}

#[test]
fn a_path_through_a_folder_that_a_test_made_counts_for_where_it_leads() {
    let project = shop(POM);
    let made = r#"java.nio.file.Path made = java.nio.file.Files.createTempDirectory("t");"#;
    let stays_inside = r#"java.nio.file.Files.createDirectory(made.resolve("child"));
        java.nio.file.Files.write(made.resolve("file"), new byte[1]);
        java.nio.file.Files.readAllBytes(made.resolve("child/../file")); java.nio.file.Files.delete(made.resolve("file"));"#;
    let leads_out = r#"java.nio.file.Files.createSymbolicLink(made.resolve("link"), java.nio.file.Paths.get("data/inner").toAbsolutePath());
        Probe.check(java.nio.file.Files.readAllBytes(made.resolve("link/../word")).length == 3);"#;
    project.write("data/inner/keep", "").write("data/word", "one");
    project
        .test("InsideTest", &format!("{made}{stays_inside}"))
        .test("LinkTest", &format!("{made}{leads_out}"));
    project.run("run").passes();
    project.write("data/word", "other").run("run").ends(1, "failed").selects(&["LinkTest"]);
}
