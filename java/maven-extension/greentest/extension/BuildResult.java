package greentest.extension;

import greentest.protocol.Channel;
import greentest.protocol.KeyedMessage;
import greentest.protocol.KeyedMessage.BuildKey;
import greentest.protocol.Message;
import java.io.File;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import org.apache.maven.exception.DefaultExceptionHandler;
import org.apache.maven.exception.ExceptionSummary;
import org.apache.maven.execution.BuildFailure;
import org.apache.maven.execution.BuildSuccess;
import org.apache.maven.execution.BuildSummary;
import org.apache.maven.execution.MavenExecutionRequest;
import org.apache.maven.execution.MavenExecutionResult;
import org.apache.maven.model.Resource;
import org.apache.maven.plugin.MojoExecution;
import org.apache.maven.plugin.MojoFailureException;
import org.apache.maven.project.MavenProject;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** How a build ended, and what it read and wrote. */
final class BuildResult {
    /** The build's unique id. */
    final String id = System.currentTimeMillis() + "-" + System.nanoTime();
    final Build build;
    /**
     * Whether every step of the lifecycle ran. A failed step is allowed only if it ran tests and was the last step
     * of its project.
     */
    final boolean isComplete;

    private final MavenExecutionRequest request;
    private final ResolvedFiles resolved;
    private final MavenExecutionResult result;

    BuildResult(MavenExecutionRequest request, ResolvedFiles resolved, Build build, MavenExecutionResult result) {
        this.request = request;
        this.resolved = resolved;
        this.build = build;
        this.result = result;
        List<MavenProject> projects = result.getTopologicallySortedProjects();
        isComplete = !projects.isEmpty() && failedGoal() == null
                && projects.stream().map(result::getBuildSummary).allMatch(this::ranAllSteps);
    }

    private boolean ranAllSteps(BuildSummary summary) {
        if (!(summary instanceof BuildFailure)) {
            return summary instanceof BuildSuccess;
        }
        Step last = build.steps.stream().filter(step -> step.project == summary.getProject()).reduce(null, (a, b) -> b);
        if (last == null || !last.runsTests) {
            return false;
        }
        List<String> later = LaterSteps.inProject(Build.container, last);
        return later != null && later.isEmpty();
    }

    /**
     * The goal that failed, as {@code group:artifact:goal}, or "Maven" if the failure was outside any goal. Null
     * if nothing failed but tests, or a compile with an error in the sources.
     */
    private String failedGoal() {
        for (Throwable failure : result.getExceptions()) {
            MojoExecution execution = build.failures.get(failure);
            if (execution == null) {
                return "Maven";
            }
            boolean isSourceError = Step.isCompiler(execution) && namesSource(failure.getCause());
            if (!isSourceError && build.steps.stream().noneMatch(step -> step.runsTests && step.execution == execution)) {
                return Step.goalOf(execution);
            }
        }
        return null;
    }

    /**
     * Whether the failure is a compile error that names a source file. The exception's type is not enough: the
     * compiler plugin throws the same type when javac crashes, but then names no source file.
     */
    private static boolean namesSource(Throwable failure) {
        return failure.getClass().getSimpleName().equals("CompilationFailureException")
                && ((MojoFailureException) failure).getLongMessage().contains(".java:");
    }

    /** Whether the JVM ran out of stack or memory, which may be due to its options. */
    private boolean isExhausted() {
        for (Throwable failure : result.getExceptions()) {
            for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
                if (cause instanceof VirtualMachineError) {
                    return true;
                }
            }
        }
        return false;
    }

    /** Logs the failures. Maven's command line would do so only as it exits, which a resident does not reach. */
    void logFailures() {
        Logger log = LoggerFactory.getLogger(BuildResult.class);
        result.getExceptions().forEach(failure -> log(log, new DefaultExceptionHandler().handleException(failure), ""));
        System.out.flush();
    }

    private void log(Logger log, ExceptionSummary summary, String indent) {
        for (String line : summary.getMessage().split("\\R")) {
            log.error(indent + line);
        }
        if (request.isShowErrors()) {
            log.error("", summary.getException());
        }
        summary.getChildren().forEach(child -> log(log, child, indent + "  "));
    }

    /** Sends the steps and the result to greentest, and waits until greentest has received them. */
    void send(Channel channel, boolean stays) throws IOException {
        Marks.end();
        KeyedMessage<BuildKey> message = Message.buildEnded();
        boolean ignoresFailures =
                MavenExecutionRequest.REACTOR_FAIL_NEVER.equals(request.getReactorFailureBehavior());
        message.add(BuildKey.HAS_FAILED, result.hasExceptions() && !ignoresFailures);
        message.add(BuildKey.FAILED_GOAL, failedGoal());
        message.add(BuildKey.IS_EXHAUSTED, isExhausted());
        message.add(BuildKey.STAYS_RESIDENT, stays);
        message.add(BuildKey.HAS_LEFT_THREADS, stays && Plugins.haveLeftThreads());
        message.add(BuildKey.LOCAL_REPOSITORY, request.getLocalRepositoryPath());
        if (isComplete) {
            message.add(BuildKey.BUILD_ID, id);
            for (Step step : build.steps) {
                channel.queue(step.finalDescription());
            }
        }
        result.getTopologicallySortedProjects().forEach(project -> describe(project, message));
        message.add(BuildKey.SET_UP, new File[] {
            request.getUserSettingsFile(), request.getGlobalSettingsFile(),
            request.getUserToolchainsFile(), request.getGlobalToolchainsFile(),
            new File(System.getProperty("java.home"), "release"), new File(System.getProperty("java.home"), "bin/java"),
        });
        for (String folder : new String[] {"conf", "lib/ext"}) {
            message.add(BuildKey.SET_UP, new File(System.getProperty("maven.home"), folder).listFiles(File::isFile));
        }
        resolved.addTo(message);
        channel.ask(message);
    }

    private static void describe(MavenProject project, KeyedMessage<BuildKey> message) {
        for (MavenProject pom = project; pom != null; pom = pom.getParent()) {
            message.add(BuildKey.SET_UP, pom.getFile());
        }
        message.add(BuildKey.BUILD_DIRECTORIES, project.getBuild().getDirectory());
        message.add(BuildKey.OUTPUTS, new String[] {project.getBuild().getOutputDirectory(), project.getBuild().getTestOutputDirectory()});
        message.add(BuildKey.TREES, new Object[] {project.getBasedir(), project.getCompileSourceRoots(), project.getTestCompileSourceRoots()});
        message.add(BuildKey.RESOURCE_FOLDERS, project.getResources().stream().map(Resource::getDirectory).toArray());
        message.add(BuildKey.RESOURCE_FOLDERS, project.getTestResources().stream().map(Resource::getDirectory).toArray());
        message.add(BuildKey.TREES, project.getBuild().getFilters().stream().filter(Objects::nonNull)
                .map(filter -> project.getBasedir().toPath().resolve(filter)).toArray());
    }
}
