package greentest.extension;

import java.io.File;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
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
        description.add("mark", Marks.nameOf(execution));
        description.add("group", execution.getGroupId());
        description.add("plugin", execution.getArtifactId());
        description.add("goal", execution.getGoal());
        description.add("runsTests", runsTests);
        try {
            Members mojo = new Members(event.getMojo());
            describePaths(mojo);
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

    /** As {@code group:artifact:goal}. */
    static String goalOf(MojoExecution execution) {
        return execution.getGroupId() + ":" + execution.getArtifactId() + ":" + execution.getGoal();
    }

    static boolean isCompiler(MojoExecution execution) {
        return execution.getArtifactId().equals("maven-compiler-plugin");
    }

    /** Where there is no trace, the files that a step's parameters name are taken to be its inputs. */
    private void describePaths(Members mojo) throws IllegalAccessException {
        for (Field field : runsTests ? new ArrayList<Field>() : mojo.fields) {
            Object value = mojo.get(field.getName());
            Object[] values = value instanceof Object[] ? (Object[]) value
                    : value instanceof List ? ((List<?>) value).toArray() : new Object[] {value};
            for (Object each : values) {
                boolean isPath = each instanceof String && (((String) each).startsWith("/") || ((String) each).startsWith("../"));
                if (isPath || each instanceof File) {
                    File file = new File(each.toString());
                    description.add("path", file.isAbsolute() ? file : new File(project.getBasedir(), file.getPath()));
                }
            }
        }
    }

    private void describeCompiler(Members mojo) throws ReflectiveOperationException {
        boolean isMain = execution.getGoal().equals("compile");
        boolean isKnown = mojo.field("useIncrementalCompilation") != null && Plugins.isStateless(execution.getPlugin());
        description.add("unknown", isKnown ? null : true);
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
