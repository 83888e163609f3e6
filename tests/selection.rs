//! Selection under the less usual set-ups of Maven. Each takes several builds, so `.ci/run` runs them.

#[path = "selection/suites.rs"]
mod suites;
mod support;

use support::java::Framework::{JUnit4, TestNg};
use support::java::{CART, MavenProject, POM, Pom, dependency, shop};

#[test]
fn a_class_that_was_skipped_for_anothers_failure_earns_no_pass() {
    let configuration = "<skipAfterFailureCount>1</skipAfterFailureCount>";
    for framework in [JUnit4("4.13.2"), TestNg("6.14.3")] {
        let project = shop(Pom { framework, configuration, release: 11, ..POM });
        project.test("ZFirstTest", "Probe.check(false);").run("run").ends(1, "failed");
        project.run("plan").selects(&["CountTest", "TotalTest", "ZFirstTest"]);
    }
}

#[test]
fn every_way_of_forking_and_running_in_parallel_selects() {
    let jupiter = "-Djunit.jupiter.execution.parallel.enabled -Djunit.jupiter.execution.parallel.mode.default=concurrent";
    let project = shop(POM);
    project.write("src/main/java/module-info.java", "module t {}").edit("pom.xml", ">8<", ">11<");
    project.class("TaggedTest", r#"@Tag("slow") class TaggedTest { @Test void it() {} }"#);
    let ways = ["-DforkCount=2", "-DreuseForks=false", "-DexcludedGroups=slow", jupiter];
    for way in ways {
        project.run(&format!("run {way}")).passes().never_says("warning: some classes");
    }
    project.run("plan").because("TaggedTest", "changed");
    project.edit(CART, "return 2", "return 3");
    for way in &ways[..3] {
        project.run(&format!("plan {way}")).selects(&["CountTest"]);
    }
    project.run(&format!("plan {jupiter}")).because("CountTest", "Cart.count()");
}

#[test]
fn under_surefires_parallel_a_class_depends_only_on_what_ran_while_it_did() {
    for (framework, surefire, parallel) in [
        (JUnit4("4.11"), "2.12.4", "methods"),
        (JUnit4("4.13.2"), "3.5.6", "methods"),
        (JUnit4("4.13.2"), "3.5.6", "all"),
        (TestNg("7.11.0"), "3.5.6", "classes"),
        (TestNg("7.11.0"), "3.6.1", "classes"),
    ] {
        let threads = if parallel == "all" { "<useUnlimitedThreads>true</useUnlimitedThreads>" } else { "" };
        let configuration = &format!("<parallel>{parallel}</parallel><threadCount>3</threadCount>{threads}");
        let project = shop(Pom { framework, surefire, configuration, release: 11, ..POM });
        // The other class has ended by the time that this one uses `Cart`.
        project.test("CountTest", "Thread.sleep(1500); Probe.check(new Cart().count() == 2);");
        project.run("run").passes();
        project.run("run").passes().selects(&[]);
        project.edit(CART, "return 2", "return 3");
        let run = project.run("run").ends(1, "failed");
        assert_eq!(run.with("failed"), ["CountTest"]);
        // TestNG does not say when a class ends.
        if matches!(framework, JUnit4(_)) {
            assert_eq!(run.with("unaffected"), ["TotalTest"]);
        }
    }
}

#[test]
fn variables_and_properties_count_when_read_and_jars_and_the_jvm_always() {
    let jar = |project: &MavenProject, text: &str| {
        project.write("../lib/word", text).plain("jar", "cf ../lib.jar -C ../lib word").exits(0);
    };
    let configuration =
        "<additionalClasspathElements><element>${basedir}/../lib.jar</element></additionalClasspathElements>";
    let mut project = shop(Pom { configuration, ..POM });
    jar(&project, "a");
    project
        .test("NamedTest", r#"System.getenv("COLOUR"); System.getProperty("colour");"#)
        .test("MapTest", r#"System.getenv().containsKey("SHADE");"#);
    project.test("AllTest", "new java.util.HashMap<>(System.getenv());").run("run").passes();
    project.set("COLOUR", "red");
    project.set("SHADE", "");
    project
        .run("run")
        .passes()
        .selects(&["AllTest", "MapTest", "NamedTest"])
        .because("NamedTest", "reads the variable COLOUR");

    project
        .run("plan -Dcolour=red")
        .because("NamedTest", "property colour")
        .because("TotalTest", "has passed");
    project.set("TZ", "Pacific/Chatham");
    project.run("plan").because("TotalTest", "the JVM's time zone changed");
    // A plan names only one of the inputs that changed.
    project.unset("TZ");
    jar(&project, "b");
    project.run("plan").because("TotalTest", "lib.jar!/word, which changed");
    project.edit(
        "pom.xml",
        "<dependencies>",
        &format!("<dependencies>{}", dependency("org.slf4j:slf4j-api:2.0.17")),
    );
    project.run("plan").because("TotalTest", "the class path changed");
    project.script("jdk/bin/java", r#"exec java "$@""#).edit(
        "pom.xml",
        "<runOrder>",
        "<jvm>${basedir}/jdk/bin/java</jvm><runOrder>",
    );
    project.run("plan").because("TotalTest", "Surefire's configuration changed");
}

#[test]
fn a_class_that_cannot_be_probed_is_said_and_its_users_run() {
    let project = shop(POM);
    // Two bytes short of the longest method that a class can have.
    let huge = format!("package t; class Huge {{ static void run(int n) {{ {} }} }}", "n++;".repeat(21_844));
    project.write("src/main/java/t/Huge.java", huge);
    project.test("HugeTest", "Huge.run(0);");
    project.run("run").passes().says("t.Huge cannot be probed");
    project.run("plan").selects(&["CountTest", "HugeTest"]).because("HugeTest", "proves nothing");
}

#[test]
fn a_unit_that_needs_another_runs_with_it_once_that_is_known() {
    let project = shop(POM);
    project.test("SetterTest", r#"System.setProperty("shared", "set");"#);
    project
        .test("NeedyTest", r#"Probe.check(new Cart().count() > 0 && System.getProperty("shared") != null);"#);
    project.run("run").passes();
    project.edit(CART, "return 2", "return 3");
    project.run("run").ends(1, "failed").says("greentest run --select all --order original");
    project.run("run --select all --order original").passes().says("t.NeedyTest ends differently");
    project.edit(CART, "return 3", "return 4");
    project.run("run").passes().because("SetterTest", "a unit that depends on the order needs it");
}

#[test]
fn probes_live_beside_jacoco_and_inline_mocks() {
    let plugins = "<plugin><groupId>org.jacoco</groupId><artifactId>jacoco-maven-plugin</artifactId><version>0.8.14</version>
        <executions><execution><goals><goal>prepare-agent</goal></goals></execution>
        <execution><id>report</id><phase>test</phase><goals><goal>report</goal></goals></execution></executions></plugin>";
    let project = shop(Pom {
        plugins,
        dependencies: &dependency("org.mockito:mockito-core:5.17.0"),
        release: 11,
        ..POM
    });
    project.test("MockTest", "Probe.check(org.mockito.Mockito.mock(Cart.class).count() == 0);");
    project.test("SpyTest", "Probe.check(org.mockito.Mockito.spy(new Cart()).count() == 2);");
    project.run("run").passes().never_says("warning");
    assert!(project.read("target/site/jacoco/jacoco.csv").contains("t,Cart,0,7,"));

    project.edit(CART, "return 2", "return 3");
    let run =
        project.run("run").ends(1, "failed").selects(&["CountTest", "SpyTest"]).never_says("coverage report");
    assert_eq!(run.with("failed"), ["SpyTest"]);
    project.edit(CART, "return 3", "return 1 + 1 + Integer.signum(0)");
    project.run("run --no-narrow").passes().never_says("coverage report");
    assert!(project.read("target/site/jacoco/jacoco.csv").contains("t,Cart,0,"));
}

#[test]
fn an_edit_reaches_other_modules_and_a_linked_worktree_shares_the_passes() {
    let mut project =
        MavenProject::new(Pom { modules: &["core", "web"], framework: TestNg("7.11.0"), release: 11, ..POM });
    project.selecting();
    let core = "<dependencies><dependency><groupId>t</groupId><artifactId>core</artifactId><version>1</version></dependency></dependencies>";
    project.edit("web/pom.xml", "</project>", &format!("{core}</project>"));
    project.write("core/src/main/java/c/Cart.java", "package c; public class Cart { public static int total() { return 1; } public static void clear() {} }");
    project
        .test("core/ClearTest", "c.Cart.clear();")
        .test("web/PageTest", "c.Cart.total();")
        .test("web/OtherTest", "");
    project.write(".gitignore", "target").run("run").passes();
    let git = "git init -q && git add . && git -c user.name=t -c user.email=t@example.org commit -qm t && git worktree add -q ../linked";
    project.plain("sh", &format!("-c '{git}'")).exits(0);
    project.edit("../linked/core/src/main/java/c/Cart.java", "return 1", "return 2");
    project
        .run("run --dir ../linked -T2")
        .passes()
        .selects(&["PageTest"])
        .because("PageTest", "uses Cart.total()");

    // No file of `web` changes.
    let managed = format!(
        "<dependencyManagement><dependencies>{}</dependencies></dependencyManagement>",
        dependency("org.slf4j:slf4j-api:2.0.17")
    );
    project.edit("pom.xml", "<build>", &format!("{managed}<build>"));
    project.run("plan -pl web -am").because("OtherTest", "the class path changed");
}

#[test]
fn the_class_graph_selects_when_asked_and_where_no_agent_can_go() {
    let project = shop(POM);
    project
        .test("OtherTest", "")
        .test("ProcessTest", r#"new ProcessBuilder("true");"#)
        .write("src/test/resources/data", "a");
    project.run("run --select static").passes().says("cannot see reflection");
    project.edit(CART, "return 2", "return 3");
    let all_but_one = ["CountTest", "ProcessTest", "TotalTest"];
    project
        .run("run --select static")
        .passes()
        .selects(&all_but_one)
        .because("TotalTest", "uses the class Cart");
    project.run("plan").because("OtherTest", "the way of selecting changed");

    project.run("run -DforkCount=0").passes().says("with no agent in the test JVM");
    project.run("plan -DforkCount=0").selects(&["ProcessTest"]);
    project
        .write("src/test/resources/data", "b")
        .run("plan -DforkCount=0")
        .because("OtherTest", "resources/data, which changed");
}

#[test]
fn a_run_that_may_leave_tests_out_tells_mavens_build_cache_not_to_save() {
    let project = shop(POM);
    project
        .script("mvnw", r#"echo "$*" | grep -o skipSave=true >> "$RAN"; exec mvn "$@""#)
        .run("run")
        .passes();
    assert_eq!(project.ran(), ["skipSave=true", "TotalTest", "CountTest"]);
    project.run("run --select all --order original").passes();
    assert_eq!(project.ran(), ["TotalTest", "CountTest"]);
}

#[test]
fn a_file_that_arrives_just_before_the_jvm_starts_as_surefires_provider_does_spoils_no_pass() {
    let project = shop(Pom { configuration: "<jvm>${basedir}/jdk/bin/java</jvm>", ..POM });
    project.script("jdk/bin/java", r#"test -e late || echo a > late; exec java "$@""#);
    project.test("ReadingTest", r#"new java.io.FileReader("late").close();"#).run("run").passes();
    project.run("plan").selects(&[]);
}

#[test]
fn a_file_that_tests_keep_in_the_build_folder_counts_as_what_it_may_be_made_from() {
    let project = shop(POM);
    let touch = |file: &str| {
        format!(
            r#"java.nio.file.Path file = java.nio.file.Paths.get("{file}");
            if (java.nio.file.Files.exists(file)) Probe.check(java.nio.file.Files.readAllBytes(file)[0] != 'x');
            java.nio.file.Files.write(file, ("" + System.nanoTime()).getBytes());
            new java.io.File(System.getProperty("java.io.tmpdir")).list();"#
        )
    };
    project.write("target/cache", "from an earlier run").write("src/test/resources/seed", "1");
    project.test("CacheTest", &touch("target/cache")).test("SeedTest", &touch("target/test-classes/seed"));
    project.run("run").passes();
    project.run("plan").selects(&[]);
    project.write("src/test/resources/seed", "x");
    for _ in 0..2 {
        assert!(project.run("plan").selected().contains(&"SeedTest"));
        project.write("src/test/resources/seed", "x").run("run").ends(1, "failed");
    }
}

#[test]
fn a_class_of_an_engine_that_greentest_has_never_met_is_selected_like_any_other() {
    let engine = r#"import org.junit.platform.engine.*; import org.junit.platform.engine.support.descriptor.*;
        public class Own implements TestEngine {
          public String getId() { return "own"; }
          public TestDescriptor discover(EngineDiscoveryRequest request, UniqueId id) {
            EngineDescriptor root = new EngineDescriptor(id, "own");
            request.getSelectorsByType(org.junit.platform.engine.discovery.ClassSelector.class).stream().filter(it -> Runnable.class.isAssignableFrom(it.getJavaClass()))
              .forEach(it -> root.addChild(new AbstractTestDescriptor(id.append("class", it.getClassName()), it.getClassName(), ClassSource.from(it.getJavaClass())) {
                { addChild(new AbstractTestDescriptor(getUniqueId().append("method", "run"), "run", MethodSource.from(it.getClassName(), "run")) {
                  public Type getType() { return Type.TEST; } }); }
                public Type getType() { return Type.CONTAINER; } }));
            return root;
          }
          public void execute(ExecutionRequest request) {
            EngineExecutionListener listener = request.getEngineExecutionListener();
            listener.executionStarted(request.getRootTestDescriptor());
            for (TestDescriptor test : request.getRootTestDescriptor().getChildren()) {
              TestDescriptor method = test.getChildren().iterator().next();
              listener.executionStarted(test);
              listener.executionStarted(method);
              TestExecutionResult result = TestExecutionResult.successful();
              try { ((Runnable) ((ClassSource) test.getSource().get()).getJavaClass().getConstructor().newInstance()).run(); }
              catch (Throwable e) { result = TestExecutionResult.failed(e); }
              listener.executionFinished(method, result);
              listener.executionFinished(test, TestExecutionResult.successful());
            }
            listener.executionFinished(request.getRootTestDescriptor(), TestExecutionResult.successful());
          } }"#;
    let project = shop(POM);
    project
        .class("Own", engine)
        .write("src/test/resources/META-INF/services/org.junit.platform.engine.TestEngine", "t.Own");
    project.class("OwnTest", "public class OwnTest implements Runnable { public void run() { Probe.check(new Cart().count() == 2); } }");
    assert!(project.run("run").passes().with("passed").contains(&"OwnTest"));
    project.edit(CART, "return 2", "return 3");
    assert_eq!(project.run("run").ends(1, "failed").with("failed"), ["OwnTest"]);
}

#[test]
fn sisus_search_for_annotations_depends_on_no_methods_body() {
    let sisu = dependency("org.eclipse.sisu:org.eclipse.sisu.inject:0.3.5")
        + &dependency("com.google.inject:guice:5.1.0");
    let project = shop(Pom { dependencies: &sisu, ..POM });
    let search = r#"java.net.URL[] path = {new java.io.File("target/classes").toURI().toURL()};
        com.google.inject.Guice.createInjector(new org.eclipse.sisu.space.SpaceModule(new org.eclipse.sisu.space.URLClassSpace(getClass().getClassLoader(), path)));"#;
    project.test("ASearchTest", search).run("run --order original").passes();
    project.edit(CART, "return 10", "return 11");
    project.run("plan").selects(&["TotalTest"]);
    project.edit(CART, "public class", "@Deprecated public class");
    project.run("plan").because("ASearchTest", "the class Cart");
}

#[test]
fn classes_that_bring_native_code_into_the_jvm_go_last_so_that_the_others_earn_passes() {
    let project = shop(Pom { dependencies: &dependency("net.java.dev.jna:jna:5.17.0"), ..POM });
    let like_testcontainers =
        "@BeforeAll static void open() { Assumptions.assumeTrue(com.sun.jna.Native.POINTER_SIZE == 0); }";
    let loaders = ["WithoutDockerTest", "WithoutPodmanTest"];
    for name in loaders {
        project.class(name, &format!("class {name} {{ {like_testcontainers} @Test void it() {{}} }}"));
    }
    project.run("run --order original").passes();
    project
        .run("run")
        .passes()
        .selects(&["CountTest", "TotalTest", "WithoutDockerTest", "WithoutPodmanTest"])
        .because("TotalTest", "may call the native code that com.sun.jna.Native has loaded");
    // A run shows only the first loader.
    project.run("run").passes();
    let last = project.run("plan").selects(&loaders);
    loaders.iter().fold(last, |run, name| run.because(name, "loads native code"));
}

#[test]
fn a_new_test_goes_from_red_to_green_without_its_module() {
    let project = shop(POM);
    project.run("run").passes();
    project.ran();
    let fee = "src/main/java/t/Fee.java";
    project.write(fee, "package t; class Fee { static int of() { return 0; } }");
    project.test("FeeTest", "Probe.check(Fee.of() == 5);");
    project.run("run").ends(1, "failed");
    project.run("run").ends(1, "failed");
    project.edit(fee, "return 0", "return 5");
    project.run("run").passes().because("FeeTest", "Fee.of()");
    assert_eq!(project.ran(), ["FeeTest"; 3]);
}

#[test]
fn an_edit_explains_a_pass_after_a_failure_only_if_no_other_class_had_a_part_in_the_failure() {
    let project = shop(Pom { configuration: "<runOrder>alphabetical</runOrder>", ..POM });
    let fee = "src/main/java/t/Fee.java";
    project.write(fee, "package t; class Fee { static int waived; static int of() { return 0; } }");
    project.test("OwnFaultTest", "Probe.check(Fee.of() == 5);").run("run").ends(1, "failed");
    project.ran();
    project.edit(fee, "return 0", "return 5");
    project.run("run").passes();
    assert_eq!(project.ran(), ["OwnFaultTest"]);

    project.test("APollutingTest", "Fee.waived = 1;");
    project.test("VictimTest", "Probe.check(new Cart().total() > 0 && Fee.waived == 0);");
    project.run("run --select all --order original").ends(1, "failed");
    project.edit(CART, "return 10", "return 11");
    assert_eq!(project.run("run").ends(1, "failed").with("failed"), ["VictimTest"]);
}

#[test]
fn a_reason_comes_from_the_nearest_pass_and_names_a_new_property_or_variable() {
    let mut project = shop(POM);
    project.test(
        "BothTest",
        r#"new Cart().count(); new Cart().total(); new java.util.HashMap<>(System.getenv()); System.getProperty("shade");"#,
    );
    project.run("run").passes();
    project.edit(CART, "return 2", "return 3");
    project.run("run").passes();
    project.edit(CART, "return 3", "return 2");
    project.edit(CART, "return 10", "return 11");
    project.run("run").passes().because("BothTest", "Cart.total()");
    project.set("COLOUR", "red");
    project.run("plan").because("BothTest", "the variable COLOUR");
    project.unset("COLOUR");
    project.run("plan -Dshade=dark").because("BothTest", "property shade");
}

#[test]
fn a_spring_scan_depends_on_the_classes_that_it_could_match() {
    let mut project = MavenProject::fixture("spring");
    project.selecting();
    project.edit("stock/src/main/java/stock/Shelves.java", "1500", "1");
    let write = |folder: &str, class: &str, text: &str| {
        project
            .write(&format!("stock/src/{folder}/java/stock/{class}.java"), format!("package stock; {text}"));
    };
    let [run, plan] = ["run", "plan"].map(|command| format!("{command} -pl stock"));
    let test = "@org.junit.jupiter.api.Test void it() {}";
    write("main", "Crane", "class Crane {}");
    project.run(&run).passes();

    write("main", "Pallet", "record Pallet(int boxes) {}");
    write("main", "Crane", "class Crane { int reach; }");
    write("test", "PlainTest", &format!("class PlainTest {{ {test} }}"));
    write(
        "test",
        "WiredTest",
        &format!("@org.springframework.boot.test.context.SpringBootTest class WiredTest {{ {test} }}"),
    );
    project.run(&plan).selects(&["PlainTest", "WiredTest"]);

    // A class becomes a bean through an annotation of the project's own.
    write(
        "main",
        "Part",
        "@java.lang.annotation.Retention(java.lang.annotation.RetentionPolicy.RUNTIME) @interface Part {}",
    );
    write("main", "Crane", "@Part class Crane { Crane(Pallet missing) {} }");
    project.run(&plan).selects(&["PlainTest", "WiredTest"]);
    project.edit(
        "stock/src/main/java/stock/Part.java",
        "@interface",
        "@org.springframework.stereotype.Component @interface",
    );
    let failed = project.run(&run).ends(1, "failed").because("BigShelfTest", "may be a bean");
    assert_eq!(failed.with("unaffected"), ["LabelTest"]);

    // A filter by name can match any class.
    write("main", "Crane", "class Crane {}");
    let scan = r#"import org.springframework.context.annotation.*;
        @Configuration @ComponentScan(useDefaultFilters = false,
            includeFilters = @ComponentScan.Filter(type = FilterType.REGEX, pattern = ".*Robot")) class Robots {}"#;
    write("main", "Robots", scan);
    project.run(&run).passes();
    write("main", "ArmRobot", "class ArmRobot { ArmRobot(Pallet missing) {} }");
    project.run(&plan).because("BigShelfTest", "lists");
}
