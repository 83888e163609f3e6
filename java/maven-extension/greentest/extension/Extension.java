package greentest.extension;

import greentest.protocol.Channel;
import greentest.protocol.KeyedMessage;
import greentest.protocol.KeyedMessage.ModuleKey;
import greentest.protocol.Message;
import greentest.protocol.Reply;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import javax.inject.Inject;
import javax.inject.Named;
import javax.inject.Singleton;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.execution.MojoExecutionEvent;
import org.apache.maven.execution.MojoExecutionListener;
import org.apache.maven.plugin.MojoExecutionException;
import org.apache.maven.plugin.MojoFailureException;
import org.apache.maven.project.MavenProject;
import org.eclipse.aether.RepositorySystem;
import org.eclipse.aether.artifact.DefaultArtifact;
import org.eclipse.aether.resolution.ArtifactRequest;
import org.eclipse.aether.resolution.ArtifactResolutionException;

/**
 * The Maven core extension: describes each Surefire execution to greentest, then invokes Surefire as often as
 * greentest says.
 */
@Named("greentest")
@Singleton
public final class Extension implements MojoExecutionListener {
    private final RepositorySystem repositories;

    @Inject
    public Extension(RepositorySystem repositories) {
        this.repositories = repositories;
    }

    @Override
    public void beforeMojoExecution(MojoExecutionEvent event) throws MojoExecutionException {
        Build build = Build.current;
        if (build == null) {
            return;
        }
        try {
            if (build.scratch != null) {
                Replay.narrow(event.getMojo(), build);
                return;
            }
            if (build.isReplay && !Surefire.runsTests(event.getMojo())) {
                return;
            }
            reportReactor(build, event.getSession(), event.getProject());
            Step step = new Step(event);
            build.steps.add(step);
            if (step.runsTests) {
                takeOver(build, step, event);
            }
        } catch (IOException | IllegalAccessException e) {
            throw new MojoExecutionException("greentest has stopped, so this build stops too", e);
        }
    }

    @Override
    public void afterMojoExecutionSuccess(MojoExecutionEvent event) {
        Build build = Build.current;
        if (build != null) {
            build.steps.stream().filter(step -> step.execution == event.getExecution()).forEach(Step::noteEnd);
        }
    }

    @Override
    public void afterExecutionFailure(MojoExecutionEvent event) {}

    /** Sends greentest the names of the reactor's projects, once for each build. */
    private synchronized void reportReactor(Build build, MavenSession session, MavenProject first) throws IOException {
        if (build.hasReportedReactor) {
            return;
        }
        build.hasReportedReactor = true;
        List<String> projects = new ArrayList<>();
        for (MavenProject project : session.getProjects()) {
            if (!project.getPackaging().equals("pom")) {
                projects.add(name(session, project));
            }
        }
        try (Channel channel = new Channel(build.folder)) {
            Reply reply = channel.ask(Message.reactor(session.isParallel(), projects));
            if (reply instanceof Reply.Resolve) {
                channel.ask(Message.resolved(resolve(((Reply.Resolve) reply).coordinates, session, first)));
            }
        }
    }

    /** The project's artifactId. Its groupId is put in front only if another project has the same artifactId. */
    private static String name(MavenSession session, MavenProject project) {
        String name = project.getArtifactId();
        long sameNameCount = session.getAllProjects().stream().filter(p -> p.getArtifactId().equals(name)).count();
        return sameNameCount > 1 ? project.getGroupId() + ":" + name : name;
    }

    /** Fetches a jar as Maven fetches a plugin: from the user's mirrors, and not at all when offline. */
    private String resolve(String coordinates, MavenSession session, MavenProject project) {
        ArtifactRequest request =
                new ArtifactRequest(new DefaultArtifact(coordinates), project.getRemotePluginRepositories(), null);
        try {
            return repositories.resolveArtifact(session.getRepositorySession(), request).getArtifact().getFile().getPath();
        } catch (ArtifactResolutionException e) {
            return "";
        }
    }

    private void takeOver(Build build, Step step, MojoExecutionEvent event) throws IOException {
        String project = name(event.getSession(), event.getProject());
        try (Channel channel = new Channel(build.folder)) {
            Surefire surefire;
            FailsafeSummary summary;
            Reply reply;
            try {
                surefire = new Surefire(event.getMojo());
                if (surefire.isSkipped()) {
                    return;
                }
                // Surefire skips a configuration that has run before, so greentest does too.
                if (!build.executed.add(project + " " + surefire.checksum())) {
                    surefire.skipSilently();
                    return;
                }
                KeyedMessage<ModuleKey> module = surefire.describe(project, event);
                summary = surefire.failsafeSummary();
                if (!build.isReplay) {
                    List<String> later = LaterSteps.inProject(Build.container, step);
                    module.add(ModuleKey.LATER_STEPS, later == null ? "unknown" : later);
                    module.add(ModuleKey.HAS_LATER_GATE, LaterSteps.hasGateInLaterProject(step));
                }
                reply = channel.ask(module);
            } catch (ReflectiveOperationException | RuntimeException e) {
                Throwable cause = e.getCause() == null ? e : e.getCause();
                if (channel.ask(Message.unknownSetUp(project, cause.toString())) instanceof Reply.SkipTests) {
                    Surefire.skip(event.getMojo());
                }
                return;
            }
            if (!(reply instanceof Reply.RunUnmanaged)) {
                runInvocations(channel, surefire, summary, reply);
            }
        }
    }

    /** {@code summary} is null unless the plugin is Failsafe. */
    private static void runInvocations(Channel channel, Surefire surefire, FailsafeSummary summary, Reply first)
            throws IOException {
        List<Exception> results = new ArrayList<>();
        Reply reply = first;
        while (reply instanceof Reply.InvokeSurefire) {
            Exception failure = null;
            if (summary != null) {
                summary.reset();
            }
            try {
                surefire.run((Reply.InvokeSurefire) reply);
            } catch (MojoExecutionException | MojoFailureException | ReflectiveOperationException | RuntimeException e) {
                failure = e;
            }
            results.add(failure);
            boolean passed = (summary == null || summary.takeResult()) && failure == null;
            reply = channel.ask(Message.surefireEnded(passed));
        }
        surefire.skipSilently();
        Integer failed = ((Reply.Done) reply).failedInvocation;
        if (summary != null) {
            summary.finish(failed);
        }
        Exception thrown = failed == null ? null : results.get(failed);
        if (thrown != null) {
            Extension.<RuntimeException>rethrow(thrown);
        }
    }

    /**
     * Throws a checked exception without declaring it. A listener may not declare MojoFailureException, but if it
     * throws one, Maven handles it as if the mojo had thrown it.
     */
    @SuppressWarnings("unchecked")
    private static <E extends Exception> void rethrow(Exception thrown) throws E {
        throw (E) thrown;
    }
}
