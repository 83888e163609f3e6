package greentest.extension;

import greentest.protocol.KeyedMessage;
import greentest.protocol.KeyedMessage.StepKey;
import greentest.protocol.Message;
import java.io.File;
import java.lang.reflect.Field;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinWorkerThread;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.execution.MojoExecutionEvent;
import org.apache.maven.model.Resource;
import org.apache.maven.plugin.MojoExecution;
import org.apache.maven.project.MavenProject;

/** One execution of a plugin's goal, with all that it takes to run it again. */
final class Step {
    final MavenSession session;
    final MavenProject project;
    final MojoExecution execution;
    final boolean runsTests;

    private final KeyedMessage<StepKey> description = Message.step();
    private final ProjectState projectState;
    private final Set<Thread> earlierThreads = liveThreads();
    private final Set<Thread> startedThreads = new HashSet<>();

    Step(MojoExecutionEvent event) throws IllegalAccessException {
        session = event.getSession();
        project = event.getProject();
        execution = event.getExecution();
        projectState = new ProjectState(project);
        runsTests = Surefire.runsTests(event.getMojo());
        description.add(StepKey.MARK, Marks.nameOf(execution));
        description.add(StepKey.GROUP, execution.getGroupId());
        description.add(StepKey.PLUGIN, execution.getArtifactId());
        description.add(StepKey.GOAL, execution.getGoal());
        description.add(StepKey.EXECUTION_ID, execution.getExecutionId());
        description.add(StepKey.BUILD_DIRECTORY, project.getBuild().getDirectory());
        description.add(StepKey.RUNS_TESTS, runsTests);
        try {
            Reflector mojo = new Reflector(event.getMojo());
            describePaths(mojo);
            if (Boolean.TRUE.equals(mojo.get("skip")) || Boolean.TRUE.equals(mojo.get("skipMain"))) {
                description.add(StepKey.IS_SKIPPED, true);
            } else if (isCompiler(execution)) {
                describeCompiler(mojo);
            } else if (execution.getArtifactId().equals("maven-resources-plugin")) {
                describeResources(mojo);
            } else if (execution.getArtifactId().equals("maven-bundle-plugin")) {
                describeManifestWriter(mojo.get("manifestLocation"));
            } else if (execution.getArtifactId().equals("bnd-maven-plugin")) {
                File output = (File) mojo.get("outputDir");
                describeManifestWriter(((File) mojo.get("manifestPath")).toPath().startsWith(output.toPath()) ? output : null);
            } else if (execution.getArtifactId().equals("maven-antrun-plugin")) {
                description.add(StepKey.ANT_TASKS, execution.getConfiguration().getChild("tasks"));
                description.add(StepKey.ANT_TASKS, execution.getConfiguration().getChild("target"));
            }
        } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
            // greentest then knows too little of the step to leave it out of a later build.
            description.add(StepKey.IS_UNKNOWN, true);
        }
    }

    /** Called when the step has run. */
    void noteEnd() {
        startedThreads.addAll(liveThreads());
        startedThreads.removeAll(earlierThreads);
    }

    /** The description, for when the build has ended. */
    KeyedMessage<StepKey> finalDescription() {
        description.add(StepKey.HAS_LEFT_THREAD, startedThreads.stream().anyMatch(Step::mayStillWork));
        return description;
    }

    /** The JDK's common pool keeps its threads for a while after their work is done. */
    private static boolean mayStillWork(Thread thread) {
        ForkJoinPool pool = thread instanceof ForkJoinWorkerThread ? ((ForkJoinWorkerThread) thread).getPool() : null;
        return thread.isAlive() && !(pool == ForkJoinPool.commonPool() && pool.isQuiescent());
    }

    private static Set<Thread> liveThreads() {
        return Thread.getAllStackTraces().keySet();
    }

    /** Restores the project to its state when this step first ran. */
    void restore() throws IllegalAccessException {
        session.setCurrentProject(project);
        projectState.restore();
    }

    /** As {@code group:artifact:goal}. */
    static String goalOf(MojoExecution execution) {
        return execution.getGroupId() + ":" + execution.getArtifactId() + ":" + execution.getGoal();
    }

    static boolean isCompiler(MojoExecution execution) {
        return execution.getArtifactId().equals("maven-compiler-plugin");
    }

    /** Adds the paths that the step's parameters name. Without a trace, greentest takes them as its inputs. */
    private void describePaths(Reflector mojo) throws IllegalAccessException {
        for (Field field : runsTests ? new ArrayList<Field>() : mojo.fields) {
            Object value = mojo.get(field.getName());
            Object[] values = value instanceof Object[] ? (Object[]) value
                    : value instanceof List ? ((List<?>) value).toArray() : new Object[] {value};
            for (Object each : values) {
                boolean isPath = each instanceof String && (((String) each).startsWith("/") || ((String) each).startsWith("../"));
                if (isPath || each instanceof File) {
                    File file = new File(each.toString());
                    description.add(StepKey.PATHS, file.isAbsolute() ? file : new File(project.getBasedir(), file.getPath()));
                }
            }
        }
    }

    /** The plugin and bnd, its own library, keep no state. Any other dependency that the pom adds may. */
    private void describeManifestWriter(Object outputFolder) {
        boolean isPlain = Plugins.hasDependenciesOnlyFrom(execution.getPlugin(), "biz.aQute.bnd");
        description.add(StepKey.OUTPUT, isPlain ? outputFolder : null);
    }

    /** Gives the step no output folder, so that it is not repeated, if it may write elsewhere or keep state. */
    private void describeResources(Reflector mojo) throws IllegalAccessException {
        boolean canBeRepeated = Plugins.isStateless(execution.getPlugin());
        for (Object each : (List<?>) mojo.get("resources")) {
            Resource resource = (Resource) each;
            String target = String.valueOf(resource.getTargetPath());
            canBeRepeated &= !target.startsWith("/") && !target.contains("..");
            Path root = project.getBasedir().toPath().resolve(resource.getDirectory()).normalize();
            description.add(StepKey.SOURCE_ROOTS, root);
            if (resource.getIncludes().isEmpty() || resource.getIncludes().stream().anyMatch(Step::mayMatchClass)) {
                description.add(StepKey.ROOTS_FOR_CLASSES, root);
            }
        }
        description.add(StepKey.OUTPUT, canBeRepeated ? mojo.get("outputDirectory") : null);
    }

    /**
     * Judges by the text after the pattern's last wildcard or slash. A final slash stands for all that is in the
     * folder. A pattern such as {@code %regex[...]} is not parsed, so it may match anything.
     */
    private static boolean mayMatchClass(String include) {
        String end = include.trim().replaceFirst(".*[*?/\\\\]", "");
        return include.contains("%") || end.endsWith(".class") || ".class".endsWith(end);
    }

    private void describeCompiler(Reflector mojo) throws ReflectiveOperationException {
        boolean isMain = execution.getGoal().equals("compile");
        boolean isKnown = mojo.field("useIncrementalCompilation") != null && Plugins.isStateless(execution.getPlugin());
        description.add(StepKey.IS_UNKNOWN, isKnown ? null : true);
        description.add(StepKey.OUTPUT, mojo.call("getOutputDirectory"));
        description.add(StepKey.SOURCE_ROOTS, mojo.call("getCompileSourceRoots"));
        description.add(StepKey.GENERATED_SOURCES, mojo.call("getGeneratedSourcesDirectory"));
        description.add(StepKey.HAS_INCLUDES, !((Collection<?>) mojo.get(isMain ? "includes" : "testIncludes")).isEmpty());
        description.add(StepKey.COMPILER_ID, mojo.get("compilerId"));
        description.add(StepKey.PROC, mojo.get("proc"));
        description.add(StepKey.ANNOTATION_PROCESSORS, mojo.get("annotationProcessors"));
        if (mojo.get("annotationProcessorPaths") != null) {
            description.add(StepKey.PROCESSOR_PATH, mojo.call("resolveProcessorPathEntries"));
        }
        for (String name : Arrays.asList("compilerArgs", "compilerArgument", "compilerArguments",
                "testCompilerArgument", "testCompilerArguments")) {
            description.add(StepKey.COMPILER_ARGUMENTS, mojo.get(name));
        }
        Object classPath = new Reflector(project).call(isMain ? "getCompileClasspathElements" : "getTestClasspathElements");
        description.add(StepKey.CLASS_PATH, classPath);
    }
}
