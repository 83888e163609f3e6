//! What the narrow compile takes on, and attempts to make it differ from a clean build.
//!
//! A step that needs no test result uses `plan`, which builds in the same way but starts no test JVM.

use std::fs;

use crate::support::java::{CART, MavenProject, POM, Pom, dependency, plugin, shop};
use crate::support::{Run, Sandbox};

fn remove(project: &Sandbox, path: &str) {
    fs::remove_file(project.root().join(path)).unwrap();
}

#[track_caller]
fn compiles_narrowly(project: &Sandbox) -> Run {
    project.run("plan").passes().builds("narrow")
}

#[track_caller]
fn builds_whole(project: &Sandbox, since: &str) {
    project.run("plan").passes().builds("warm").says(since);
}

#[track_caller]
fn fails_to_compile(project: &Sandbox, source: &str) {
    project.run("plan").ends(1, "build-failed").says(&format!("{source}.java:["));
}

#[track_caller]
fn has_a_clean_builds_classes(project: &MavenProject) {
    let ours = project.classes();
    project.plain("mvn", "-B clean test-compile").exits(0);
    assert_eq!(ours, project.classes());
}

/// `Till`, in the module `shop`, uses classes of the module `core` without naming them.
fn two_modules() -> MavenProject {
    let mut project = MavenProject::new(Pom { modules: &["core", "shop"], release: 11, ..POM });
    project.selecting();
    let needs_core = dependency("t:core:1").replace(">test<", ">compile<");
    project.edit(
        "shop/pom.xml",
        "</project>",
        &format!("<dependencies>{needs_core}</dependencies></project>"),
    );
    for (path, text) in [
        (
            "core/t/Cart",
            "public class Cart { public static final int MOST = 1; public int total() { return 1; } }",
        ),
        ("core/t/Base", "public class Base { public Cart cart() { return new Cart(); } }"),
        ("core/t/Store", "public class Store extends Base { }"),
        (
            "core/t/Limit",
            "import static t.Cart.MOST; public class Limit { static final int TWICE = 2 * MOST; }",
        ),
        (
            "core/t/Spare",
            "class Spare { static class Part { } Object part() { return new Part(); } } class Extra { }",
        ),
        ("core/t/Unused", "public class Unused { }"),
        ("core/u/Alone", "public class Alone { }"),
        (
            "shop/t/Rule",
            "class Rule { int most() { return Limit.TWICE; } int sign() { return Math.abs(-1); } }",
        ),
        ("shop/t/Till", "class Till { long due() { return new Store().cart().total(); } }"),
        ("shop/t/Idle", "import t.Unused; import u.*; class Idle { }"),
    ] {
        let package = path.split('/').nth(1).unwrap();
        project.write(&source(path), format!("package {package}; {text}"));
    }
    project.test("shop/TillTest", "Probe.check(new Till().due() == 1);");
    project.run("run").passes();
    project
}

/// `core/t/Cart` gives the path of the source of `t.Cart` in the module `core`.
fn source(name: &str) -> String {
    format!("{}.java", name.replacen('/', "/src/main/java/", 1))
}

#[test]
fn new_sources_and_changed_declarations_compile_their_dependants_and_hide_no_error() {
    let project = two_modules();
    let written = |class: &str| project.root().join(class).metadata().unwrap().modified().unwrap();
    let cart = source("core/t/Cart");

    // Each edit breaks a source other than the edited one, or one that compiles against the old classes.
    for (name, from, to, broken) in [
        ("core/t/Cart", "public int total()", "private int total()", "Till"),
        ("core/t/Spare", "static class Part { }", "", "Spare"),
        ("core/t/Base", "public class", "class Extra { } public class", ""),
        ("core/t/Unused", "", "", "Idle"),
        ("core/u/Alone", "", "", "Idle"),
    ] {
        let (path, text) = (source(name), project.read(&source(name)));
        if from.is_empty() {
            remove(&project, &path);
        } else {
            project.write(&path, text.replace(from, to));
        }
        fails_to_compile(&project, broken);
        project.write(&path, text).run("plan").passes();
    }

    let untouched = written("shop/target/classes/t/Idle.class");
    project.edit(&cart, "int total()", "long total()");
    project.edit(&cart, "MOST = 1", "MOST = 2");
    project.test("shop/RuleTest", "Probe.check(new Rule().most() == 4 && new Rule().sign() == 1);");
    project.run("run").passes().builds("narrow").selects(&["RuleTest", "TillTest"]);
    assert_eq!(written("shop/target/classes/t/Idle.class"), untouched);

    // This class hides `java.lang.Math`.
    project.write(&source("core/t/Math"), "package t; class Math { static int abs(int it) { return it; } }");
    assert_eq!(project.run("run").ends(1, "failed").builds("narrow").with("failed"), ["RuleTest"]);
    remove(&project, &source("core/t/Math"));
    remove(&project, &source("core/t/Spare"));
    project.write(
        &source("shop/t/fresh/Fresh"),
        "package t.fresh; class Fresh { Object it = new Object() { }; }",
    );
    compiles_narrowly(&project);

    // Maven alone must still delete the classes of a source that only a narrow compile has seen.
    remove(&project, "shop/src/test/java/t/RuleTest.java");
    project.plain("mvn", "-B test-compile").exits(0);
    assert!(!project.root().join("shop/target/test-classes/t/RuleTest.class").exists());
}

#[test]
fn a_library_built_on_the_project_and_the_poms_includes_need_the_whole_build() {
    let library = dependency("t:library:1").replace(
        "<scope>test</scope>",
        "<scope>system</scope><systemPath>${basedir}/../library.jar</systemPath>",
    );
    let project = shop(Pom { dependencies: &library, ..POM });
    let includes =
        "3.14.1</version><configuration><includes><include>t/*.java</include></includes></configuration>";
    project.edit("pom.xml", "3.14.1</version>", includes);
    project.write("../Trolley.java", "package library; public class Trolley extends t.Cart { }");
    project.plain("javac", &format!("-J-XX:TieredStopAtLevel=1 -d .. ../Trolley.java {CART}")).exits(0);
    project.plain("jar", "cf ../library.jar -C .. library").exits(0);
    project.write(
        "src/main/java/t/User.java",
        "package t; class User { long n = new library.Trolley().count(); }",
    );
    project.run("plan").passes();
    project.write("src/main/java/left/Out.java", "package left; class Out { }");
    builds_whole(&project, "cannot tell which classes left/Out.java gives");
    project.edit(CART, "public int count()", "int count()");
    fails_to_compile(&project, "User");
}

const MAPPER: &str = "src/main/java/t/Lines.java";

#[test]
fn a_processor_that_says_what_it_needs_compiles_narrowly_and_another_does_not() {
    let provided = |coordinates: &str| dependency(coordinates).replace(">test<", ">provided<");
    let (lombok, mapstruct) = ("org.projectlombok:lombok:1.18.42", "org.mapstruct:mapstruct:1.6.3");
    let project = shop(Pom { dependencies: &[lombok, mapstruct].map(provided).concat(), ..POM });
    let paths = [
        lombok,
        "org.mapstruct:mapstruct-processor:1.6.3",
        "org.projectlombok:lombok-mapstruct-binding:0.2.0",
    ];
    let as_paths =
        |dependencies: &str| dependencies.replace("dependency>", "path>").replace("<scope>test</scope>", "");
    let paths = as_paths(&paths.map(dependency).concat());
    let compiler = format!(
        "3.14.1</version><configuration><annotationProcessorPaths>{paths}</annotationProcessorPaths></configuration>"
    );
    project.edit("pom.xml", "3.14.1</version>", &compiler);
    let line = "src/main/java/t/Line.java";
    project
        .write(line, "package t; @lombok.Data class Line { int price; int twice() { return 2 * price; } }");
    project.write("src/main/java/t/Row.java", "package t; @lombok.Data class Row { int price; int tax; }");
    project.write(MAPPER, "package t; @org.mapstruct.Mapper interface Lines { Row row(Line line); }");
    project.run("plan").passes();

    project.edit(line, "2 * price", "getPrice() + price");
    compiles_narrowly(&project);
    project.edit(line, "int twice()", "long twice()");
    project.test("RowTest", "Probe.check(new LinesImpl().row(new Line()).getTax() == 0);");
    project.run("run").passes().builds("narrow");

    // The mapper's own source is the same, but it has another field to copy.
    project.edit(line, "int price;", "int price; int tax = 1;");
    project.run("run").ends(1, "failed").says("LinesImpl.class may have to change too");
    project.edit(MAPPER, "@org.mapstruct.Mapper", "");
    fails_to_compile(&project, "RowTest");
    project.edit(MAPPER, "interface", "@org.mapstruct.Mapper interface");
    project.run("plan").passes();
    project.edit(CART, "return 10", "return new Line().getPrice()");
    compiles_narrowly(&project);
    has_a_clean_builds_classes(&project);

    let sisu = dependency("org.eclipse.sisu:org.eclipse.sisu.inject:0.3.5")
        + &dependency("javax.inject:javax.inject:1");
    project.edit(
        "pom.xml",
        "<annotationProcessorPaths>",
        &format!("<annotationProcessorPaths>{}", as_paths(&sisu)),
    );
    project.run("plan").passes();
    builds_whole(project.test("CountTest", ""), "the annotation processor org.eclipse.sisu");
}

const MANIFEST: &str = "target/classes/META-INF/MANIFEST.MF";
const COMPILER: &str = "<artifactId>maven-compiler-plugin</artifactId>";

#[test]
fn a_plugin_is_left_out_only_while_nothing_that_it_used_has_changed() {
    let replaces = "<file>target/classes/version</file><token>VERSION</token><value>1</value>";
    let formats = "<java><trimTrailingWhitespace/></java>";
    let plugins = [
        plugin("com.diffplug.spotless:spotless-maven-plugin:2.43.0", "validate", "apply", formats),
        plugin(
            "com.google.code.maven-replacer-plugin:replacer:1.5.3",
            "process-resources",
            "replace",
            replaces,
        ),
        plugin(
            "org.apache.felix:maven-bundle-plugin:5.1.9",
            "process-classes",
            "manifest",
            "<instructions><Import-Package>*</Import-Package></instructions>",
        ),
        plugin(
            "org.codehaus.mojo:exec-maven-plugin:3.5.0",
            "process-classes",
            "java",
            "<mainClass>t.Reset</mainClass>",
        ),
    ];
    let project = shop(Pom { plugins: &plugins.concat(), ..POM });
    let reset = r#"package t; public class Reset { public static void main(String[] words) throws Exception {
        new java.io.FileOutputStream("target/database").close(); } }"#;
    project.write("src/main/java/t/Reset.java", reset).write("src/main/resources/version", "VERSION");
    project.run("plan").passes();

    project.edit(CART, "return 10", "return javax.xml.XMLConstants.class.hashCode() & 0 | 1");
    project.write("src/test/resources/rows/first", "1");
    compiles_narrowly(&project).says("Skipped checks: spotless:apply");
    assert!(project.read(MANIFEST).contains("javax.xml"));
    compiles_narrowly(project.write("src/test/resources/rows/second", "2"));
    assert_eq!(project.read("target/test-classes/rows/second"), "2");

    // Copying any resource may undo what a later step has done to another.
    project.write("src/main/resources/version", "VERSION!");
    builds_whole(&project, "replacer:replace uses target/classes/version");
    assert_eq!(project.read("target/classes/version"), "1!");
    project.edit("src/main/java/t/Reset.java", ".close()", ".close(); words.clone()");
    builds_whole(&project, "exec:java uses target/classes/t/Reset.class");

    let fills = r#"try (java.io.RandomAccessFile it = new java.io.RandomAccessFile("target/database", "rw")) {
        Probe.check(it.length() == 0); it.write(new Cart().count()); }"#;
    project.test("FillingTest", fills).run("run").passes().builds("narrow");
    project.edit(CART, "return 2", "return 3");
    project.run("run").passes().says("target/database has changed, and a plugin uses it");
    project.edit(CART, "return 3", "return 4");
    project.run("run").passes().says("the tests change").says("which exec:java uses");
}

#[test]
fn a_newer_asm_and_a_bnd_manifest_allow_a_narrow_compile() {
    let bnd = plugin("biz.aQute.bnd:bnd-maven-plugin:6.4.0", "process-classes", "bnd-process", "");
    let project = shop(Pom { plugins: &bnd, ..POM });
    let asm = dependency("org.ow2.asm:asm:9.9").replace("<scope>test</scope>", "");
    project.edit("pom.xml", COMPILER, &format!("{COMPILER}<dependencies>{asm}</dependencies>"));
    project.run("plan").passes();
    project.edit(CART, "return 10", "return javax.xml.XMLConstants.class.hashCode() & 0 | 1");
    compiles_narrowly(&project);
    assert!(project.read(MANIFEST).contains("javax.xml"));
}

#[test]
fn a_plugin_descriptor_is_written_again_only_after_an_edit_outside_a_body() {
    const SELL: &str = "src/main/java/t/Sell.java";
    let descriptor = plugin(
        "org.apache.maven.plugins:maven-plugin-plugin:3.13.1",
        "process-classes",
        "descriptor",
        "<goalPrefix>shop</goalPrefix><packagingTypes><type>jar</type></packagingTypes>",
    );
    let api = [
        "org.apache.maven:maven-plugin-api:3.8.8",
        "org.apache.maven.plugin-tools:maven-plugin-annotations:3.13.1",
    ];
    let dependencies = api.map(dependency).concat().replace(">test<", ">provided<");
    let project = shop(Pom { plugins: &descriptor, dependencies: &dependencies, ..POM });
    // Maven's API brings an annotation processor, which would need a whole build.
    project.edit("pom.xml", COMPILER, &format!("{COMPILER}<configuration><proc>none</proc></configuration>"));
    let goal = r#"package t; /** Sells. */ @org.apache.maven.plugins.annotations.Mojo(name = "sell")
        public class Sell extends org.apache.maven.plugin.AbstractMojo { public void execute() { } }"#;
    project.write(SELL, goal).run("plan").passes();

    project.edit(SELL, "execute() { }", "execute() { hashCode(); }");
    compiles_narrowly(&project);
    project.edit(SELL, "Sells.", "Sells all.");
    builds_whole(&project, "plugin:descriptor reads");
    assert!(project.read("target/classes/META-INF/maven/plugin.xml").contains("Sells all."));
}

#[test]
fn resources_from_the_projects_root_need_a_whole_build_only_if_they_may_include_classes() {
    // This release looks at every file below a folder of resources, whatever the includes.
    let plugins = "<plugin><artifactId>maven-resources-plugin</artifactId><version>3.1.0</version></plugin>";
    let project = shop(Pom { plugins, ..POM });
    let resources = "<build><testResources><testResource><directory>${basedir}</directory>\
        <includes><include>NOTICE</include><include>*.txt</include></includes></testResource></testResources>";
    project.edit("pom.xml", "<build>", resources);
    project.write("NOTICE", "ours").run("plan").passes();
    project.edit(CART, "return 10", "return 11");
    compiles_narrowly(&project);

    project.edit("pom.xml", "*.txt", "target/classes/*/Cart.c*");
    project.run("plan").passes();
    project.edit(CART, "return 11", "return 12");
    builds_whole(&project, "resources:testResources uses target/classes/t/Cart.class");
    let class = |folder: &str| fs::read(project.root().join(folder).join("t/Cart.class")).unwrap();
    assert_eq!(class("target/test-classes/target/classes"), class("target/classes"));
}

#[test]
fn a_plugin_that_parses_declarations_runs_after_an_edit_to_a_comment_but_not_to_a_body() {
    let plugins = plugin(
        "org.codehaus.plexus:plexus-component-metadata:2.1.0",
        "process-classes",
        "generate-metadata",
        "",
    );
    let project = shop(Pom { plugins: &plugins, ..POM });
    project.edit(CART, "public class", "/** @plexus.component role=\"first\" */ public class");
    project.run("plan").passes();
    project.edit(CART, "return 10", "return 11");
    compiles_narrowly(&project);

    project.edit(CART, "first", "second");
    builds_whole(&project, "plexus-component-metadata:generate-metadata reads src/main/java/t/Cart.java");
    assert!(project.read("target/classes/META-INF/plexus/components.xml").contains("<role>second</role>"));
}

#[test]
fn a_plugin_that_may_serve_the_tests_runs_in_every_build() {
    let step = "<mainClass>t.Step</mainClass><cleanupDaemonThreads>false</cleanupDaemonThreads>";
    let plugins = plugin("org.codehaus.mojo:exec-maven-plugin:3.5.0", "process-classes", "java", step);
    let project = shop(Pom { plugins: &plugins, ..POM });
    for (code, since) in [
        (r#"new ProcessBuilder("true").start().waitFor()"#, "exec:java starts a program"),
        ("new java.util.Timer(true).schedule(new Step(), 600000)", "exec:java leaves a thread running"),
    ] {
        let source = format!(
            "package t; public class Step extends java.util.TimerTask {{ public void run() {{ }}
               public static void main(String[] words) throws Exception {{ {code}; }} }}"
        );
        project.write("src/main/java/t/Step.java", source).run("plan").passes();
        builds_whole(project.test("CountTest", &format!("// {since}\n")), since);
    }
}
