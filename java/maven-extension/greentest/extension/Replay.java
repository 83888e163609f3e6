package greentest.extension;

import java.io.File;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.execution.DefaultMavenExecutionResult;
import org.apache.maven.execution.MavenExecutionRequest;
import org.apache.maven.execution.MavenExecutionResult;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.lifecycle.LifecycleExecutionException;
import org.apache.maven.plugin.AbstractMojoExecutionException;
import org.apache.maven.plugin.BuildPluginManager;
import org.apache.maven.plugin.LegacySupport;
import org.apache.maven.plugin.Mojo;
import org.apache.maven.plugin.MojoExecution;
import org.apache.maven.plugin.PluginConfigurationException;
import org.apache.maven.plugin.PluginManagerException;
import org.apache.maven.project.MavenProject;
import org.apache.maven.session.scope.internal.SessionScope;
import org.codehaus.plexus.PlexusContainer;
import org.codehaus.plexus.component.repository.exception.ComponentLookupException;
import org.eclipse.aether.RepositorySystemSession;
import org.slf4j.LoggerFactory;

/**
 * Runs single steps of an earlier build again. That build's projects still hold the state that its other steps set
 * up.
 */
final class Replay {
    private static final String[] MAVEN_4_SESSION_TYPES = {
        "org.apache.maven.api.Session", "org.apache.maven.internal.impl.InternalMavenSession",
    };

    private final BuildPluginManager plugins;
    private final SessionScope scope;
    private final LegacySupport legacy;

    Replay(PlexusContainer container) throws ComponentLookupException {
        plugins = container.lookup(BuildPluginManager.class);
        scope = container.lookup(SessionScope.class);
        legacy = container.lookup(LegacySupport.class);
    }

    /**
     * Compiles {@code sources} into {@code scratch} with the project's own compiler plugin, so that javac gets its
     * usual options.
     */
    boolean compile(Step step, File scratch, List<String> sources) {
        Build build = Build.current;
        build.scratch = scratch;
        build.sources = sources;
        // The compiler plugin sets the artifact's file to its output folder, so save the file and restore it
        // later.
        Artifact artifact = step.project.getArtifact();
        File classes = artifact.getFile();
        artifact.setFile(null);
        try {
            return run(step) == null;
        } finally {
            artifact.setFile(classes);
            build.scratch = null;
        }
    }

    /** Limits the configured compiler mojo to the narrow compile's sources. Called just before the mojo runs. */
    static void narrow(Mojo compiler, Build build) throws IllegalAccessException {
        Set<String> sources = new HashSet<>(build.sources);
        // The plugin uses the module path only if module-info.java is among the sources.
        sources.add("module-info.java");
        Reflector members = new Reflector(compiler);
        members.set("includes", sources);
        members.set("testIncludes", sources);
        members.set("outputDirectory", new File(build.scratch, "classes"));
        members.set("generatedSourcesDirectory", new File(build.scratch, "sources"));
        members.set("generatedTestSourcesDirectory", new File(build.scratch, "sources"));
        // With incremental compilation on, the plugin would delete the module's other classes.
        members.set("useIncrementalCompilation", false);
        members.set("failOnError", true);
    }

    /** Runs every Surefire execution, and goes on after a failure as far as Maven would. */
    MavenExecutionResult test(List<Step> steps, String onFailure) {
        MavenExecutionResult result = new DefaultMavenExecutionResult();
        Set<MavenProject> skipped = new HashSet<>();
        for (Step step : steps) {
            Exception failure = step.runsTests && !skipped.contains(step.project) ? run(step) : null;
            if (failure == null) {
                continue;
            }
            result.addException(failure);
            Build.current.failures.put(failure, step.execution);
            skipped.add(step.project);
            if (onFailure.equals(MavenExecutionRequest.REACTOR_FAIL_FAST)) {
                break;
            } else if (onFailure.equals(MavenExecutionRequest.REACTOR_FAIL_AT_END)) {
                skipped.addAll(step.session.getProjectDependencyGraph().getDownstreamProjects(step.project, true));
            }
        }
        return result;
    }

    /** Runs one step, and returns its exception, or null if it succeeds. */
    Exception run(Step step) {
        MojoExecution execution = step.execution;
        LoggerFactory.getLogger(Replay.class).info("--- {}:{}:{} ({}) @ {} ---", execution.getArtifactId(),
                execution.getVersion(), execution.getGoal(), execution.getExecutionId(), step.project.getArtifactId());
        scope.enter();
        Marks.open(Marks.REPLAY);
        Marks.open(Marks.nameOf(execution));
        try {
            seedScope(step.session);
            legacy.setSession(step.session);
            step.restore();
            plugins.executeMojo(step.session, execution);
            return null;
        } catch (AbstractMojoExecutionException | PluginConfigurationException | PluginManagerException
                | ReflectiveOperationException e) {
            return new LifecycleExecutionException(execution, step.project, e);
        } finally {
            Marks.close(Marks.nameOf(execution));
            Marks.close(Marks.REPLAY);
            legacy.setSession(null);
            scope.exit();
        }
    }

    /** Makes the session available for injection, as Maven does at the start of a build. */
    private void seedScope(MavenSession session) throws ReflectiveOperationException {
        scope.seed(MavenSession.class, session);
        scope.seed(RepositorySystemSession.class, session.getRepositorySession());
        // Maven 4 also has a session of its new API, whose types do not exist in Maven 3.
        Object newSession = new Reflector(session).get("session");
        if (newSession != null) {
            for (String name : MAVEN_4_SESSION_TYPES) {
                seed(Class.forName(name, false, MavenSession.class.getClassLoader()), newSession);
            }
        }
    }

    private <T> void seed(Class<T> type, Object value) {
        scope.seed(type, type.cast(value));
    }
}
