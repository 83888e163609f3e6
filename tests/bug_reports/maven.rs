//! Situations under Maven.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::both_end;
use crate::support::java::{MavenProject, POM, Pom};

/// A project with one test, which checks that a Java expression is true.
fn checking(pom: Pom<'_>, condition: &str) -> MavenProject {
    let mut project = MavenProject::new(pom);
    project.selecting();
    project.test("OnlyTest", &format!("Probe.check({condition});"));
    project
}

#[track_caller]
fn both_fail(project: &MavenProject) {
    both_end(project, "run", "mvn -B test", 1, "check failed");
}

/// The parent pom is edited between two builds, and the daemon goes on using the one that it read first.
/// Here the parent lies outside the project, and sets a property that the test reads.
///
/// Report: apache/maven-mvnd issue 1481.
#[test]
fn a_parent_pom_outside_the_project_is_edited() {
    let configuration =
        "<systemPropertyVariables><currency>${shop.currency}</currency></systemPropertyVariables>";
    let project = checking(Pom { configuration, ..POM }, r#""EUR".equals(System.getProperty("currency"))"#);
    let name = "<groupId>t</groupId><artifactId>company</artifactId><version>1</version>";
    project.write(
        "../company/pom.xml",
        format!(
            "<project><modelVersion>4.0.0</modelVersion>{name}<packaging>pom</packaging>
               <properties><shop.currency>EUR</shop.currency></properties></project>"
        ),
    );
    let parent = format!("</modelVersion><parent>{name}<relativePath>../company</relativePath></parent>");
    project.edit("pom.xml", "</modelVersion>", &parent);
    project.run("run").passes();

    project.edit("../company/pom.xml", "EUR", "USD");
    both_fail(&project);
}

/// The build's configuration looks for a file that is missing, and is not worked out again when the file
/// appears. Here the file lies outside the project, and activates a profile.
///
/// Report: gradle/gradle issue 25021.
#[test]
fn a_file_appears_that_activates_a_profile() {
    let project = checking(POM, r#"!Boolean.getBoolean("strict")"#);
    let profile = "<profiles><profile><id>strict</id>
        <activation><file><exists>${basedir}/../strict</exists></file></activation>
        <properties><argLine>-Dstrict=true</argLine></properties></profile></profiles></project>";
    project.edit("pom.xml", "</project>", profile);
    project.run("run").passes();

    project.write("../strict", "");
    both_fail(&project);
}

/// A value that is filled into a resource changes while the resource's source does not, so the old copy
/// stays. Here the value comes from a filter file outside the project.
///
/// Report: gradle/gradle issue 22957.
#[test]
fn a_value_that_is_filtered_into_a_resource_changes() {
    let project = checking(POM, r#"getClass().getResourceAsStream("/edition.txt").read() == '1'"#);
    let filtering = "<build><filters><filter>../release.properties</filter></filters><resources>
        <resource><directory>src/main/resources</directory><filtering>true</filtering></resource></resources>";
    project.edit("pom.xml", "<build>", filtering);
    project.write("src/main/resources/edition.txt", "${edition}").write("../release.properties", "edition=1");
    project.run("run").passes();

    project.write("../release.properties", "edition=2");
    both_fail(&project);
}

/// Only a file's permissions change, and the task that uses the file counts as up to date.
///
/// Report: gradle/gradle issue 27853.
#[test]
fn a_script_stops_being_executable() {
    let project = checking(POM, r#"java.nio.file.Files.isExecutable(java.nio.file.Paths.get("bin/start"))"#);
    project.script("bin/start", "true").run("run").passes();

    fs::set_permissions(project.root().join("bin/start"), Permissions::from_mode(0o644)).unwrap();
    both_fail(&project);
}

/// A jar is made again with another manifest but the same size and modification time, and counts as
/// unchanged.
///
/// Report: gradle/gradle issue 8974.
#[test]
fn a_jars_manifest_changes_and_its_size_and_time_do_not() {
    let configuration = "<additionalClasspathElements>
        <additionalClasspathElement>${basedir}/../rates.jar</additionalClasspathElement></additionalClasspathElements>";
    let version = r#"((java.net.JarURLConnection) getClass().getResource("/rates.txt").openConnection())
        .getMainAttributes().getValue("Implementation-Version")"#;
    let project = checking(Pom { configuration, ..POM }, &format!(r#"{version}.equals("1")"#));
    let path = project.beside("rates.jar");
    let write_jar = |version: u32| {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        let mut jar = ZipWriter::new(File::create(&path).unwrap());
        jar.start_file("META-INF/MANIFEST.MF", options).unwrap();
        writeln!(jar, "Manifest-Version: 1.0\nImplementation-Version: {version}").unwrap();
        jar.start_file("rates.txt", options).unwrap();
        jar.finish().unwrap()
    };
    let before = write_jar(1).metadata().unwrap();
    project.run("run").passes();

    let jar = write_jar(2);
    jar.set_modified(before.modified().unwrap()).unwrap();
    assert_eq!(jar.metadata().unwrap().len(), before.len());
    both_fail(&project);
}

/// An annotation processor changes, and the code that its old version generated stays in use. Plain Maven
/// also needs `clean` to see this, so both commands get it.
///
/// Report: gradle/gradle issue 4135.
#[test]
fn an_annotation_processor_is_replaced() {
    let processor = r#"import java.util.Set; import javax.annotation.processing.*; import javax.lang.model.element.*;
        @SupportedAnnotationTypes("java.lang.Deprecated") public class Generator extends AbstractProcessor {
            public boolean process(Set<? extends TypeElement> found, RoundEnvironment round) {
                if (found.isEmpty()) return false;
                try (java.io.Writer out = processingEnv.getFiler().createSourceFile("t.Generated").openWriter()) {
                    out.write("package t; class Generated { static int limit() { return 1; } }");
                } catch (java.io.IOException e) { throw new IllegalStateException(e); }
                return false;
            }
        }"#;
    let project = checking(POM, "Generated.limit() == 1");
    let compiler = "<version>3.14.1</version>";
    let configured = format!(
        "{compiler}<configuration><annotationProcessors><processor>Generator</processor></annotationProcessors>
           <compilerArgs><arg>-processorpath</arg><arg>${{basedir}}/../processor</arg></compilerArgs></configuration>"
    );
    project.edit("pom.xml", compiler, &configured);
    project.write("src/main/java/t/Old.java", "package t; @Deprecated class Old {}");
    let install = |source: &str| {
        project.write("../Generator.java", source);
        project.plain("javac", "-d ../processor ../Generator.java").exits(0);
    };
    install(processor);
    project.run("run clean test").passes();

    install(&processor.replace("return 1", "return 2"));
    both_end(&project, "run clean test", "mvn -B clean test", 1, "check failed");
}
