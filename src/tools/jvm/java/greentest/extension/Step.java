package greentest.extension;

import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.Properties;
import java.util.Set;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.execution.MojoExecutionEvent;
import org.apache.maven.plugin.MojoExecution;
import org.apache.maven.project.MavenProject;

/** One execution of a plugin's goal, with all that it takes to run it again. */
final class Step {
    final MavenSession session;
    final MavenProject project;
    final MojoExecution execution;
    final boolean runsTests;
    /** The {@code step} message. */
    final Pairs description = new Pairs("step");

    private final Set<Artifact> artifacts;
    private final Properties properties;

    Step(MojoExecutionEvent event) {
        session = event.getSession();
        project = event.getProject();
        execution = event.getExecution();
        artifacts = new LinkedHashSet<>(project.getArtifacts());
        properties = (Properties) project.getProperties().clone();
        runsTests = Surefire.runsTests(event.getMojo());
        description.add("plugin", execution.getArtifactId());
        description.add("goal", execution.getGoal());
        description.add("runsTests", runsTests);
        try {
            Members mojo = new Members(event.getMojo());
            if (Boolean.TRUE.equals(mojo.get("skip")) || Boolean.TRUE.equals(mojo.get("skipMain"))) {
                description.add("skipped", true);
            } else if (isCompiler(execution)) {
                describeCompiler(mojo);
            } else if (execution.getArtifactId().equals("maven-antrun-plugin")) {
                description.add("tasks", execution.getConfiguration().getChild("tasks"));
                description.add("tasks", execution.getConfiguration().getChild("target"));
            }
        } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
            // Then greentest knows too little of it to pass it over.
            description.add("unknown", true);
        }
    }

    /** Puts the project back as this step found it. Maven narrows its dependencies to what each mojo asks for. */
    void restore() {
        session.setCurrentProject(project);
        project.setArtifacts(new LinkedHashSet<>(artifacts));
        project.getProperties().clear();
        project.getProperties().putAll(properties);
    }

    static boolean isCompiler(MojoExecution execution) {
        return execution.getArtifactId().equals("maven-compiler-plugin");
    }

    private void describeCompiler(Members mojo) throws ReflectiveOperationException {
        boolean isMain = execution.getGoal().equals("compile");
        description.add("unknown", mojo.field("useIncrementalCompilation") == null ? true : null);
        description.add("output", mojo.call("getOutputDirectory"));
        description.add("root", mojo.call("getCompileSourceRoots"));
        for (String name : Arrays.asList("compilerId", "proc", "annotationProcessors", "annotationProcessorPaths")) {
            description.add(name, mojo.get(name));
        }
        for (String name : Arrays.asList("compilerArgs", "compilerArgument", "compilerArguments",
                "testCompilerArgument", "testCompilerArguments")) {
            description.add("argument", mojo.get(name));
        }
        Object classPath = new Members(project).call(isMain ? "getCompileClasspathElements" : "getTestClasspathElements");
        description.add("classPath", classPath);
    }
}
