package greentest.extension;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.lifecycle.LifecycleExecutor;
import org.apache.maven.model.Plugin;
import org.apache.maven.model.PluginExecution;
import org.apache.maven.plugin.MojoExecution;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.PlexusContainer;

/** Asks Maven which steps come after a given step. A step after the tests may check their coverage. */
final class LaterSteps {
    private static final String JACOCO = "org.jacoco:jacoco-maven-plugin";
    private static final List<String> PHASES_AFTER_TEST = Arrays.asList("prepare-package", "package",
            "pre-integration-test", "integration-test", "post-integration-test", "verify", "install", "deploy", "none");

    private LaterSteps() {}

    /**
     * The steps that follow this step in its project, each as {@code group:artifact:goal}; or null if Maven cannot
     * tell. A later project's {@code jacoco:report-aggregate} is among them, since it reports on this step's tests.
     */
    static List<String> inProject(PlexusContainer container, Step step) {
        try {
            MavenSession session = step.session;
            session.setCurrentProject(step.project);
            List<MojoExecution> plan = container.lookup(LifecycleExecutor.class)
                    .calculateExecutionPlan(session, false, session.getGoals().toArray(new String[0])).getMojoExecutions();
            List<String> later = null;
            for (MojoExecution execution : plan) {
                if (later != null) {
                    later.add(Step.goalOf(execution));
                } else if (Step.goalOf(execution).equals(Step.goalOf(step.execution))
                        && execution.getExecutionId().equals(step.execution.getExecutionId())) {
                    later = new ArrayList<>();
                }
            }
            if (later != null && hasJacocoGoalInLaterProject(step, "report-aggregate")) {
                later.add(JACOCO + ":report-aggregate");
            }
            return later;
        } catch (Exception e) {
            return null;
        }
    }

    /**
     * Whether a later project has a coverage gate ({@code jacoco:check}) that this build may reach. Such a
     * gate may merge in the coverage data of this step's tests.
     */
    static boolean hasGateInLaterProject(Step step) {
        return hasJacocoGoalInLaterProject(step, "check");
    }

    /** Only the poms are read: planning a later project would load plugins not yet built. */
    private static boolean hasJacocoGoalInLaterProject(Step step, String goal) {
        List<MavenProject> projects = step.session.getProjects();
        boolean goesBeyondTest = !Arrays.asList("clean", "test").containsAll(step.session.getGoals());
        for (MavenProject project : projects.subList(projects.indexOf(step.project) + 1, projects.size())) {
            Plugin jacoco = project.getPlugin(JACOCO);
            for (PluginExecution execution : jacoco == null ? new ArrayList<PluginExecution>() : jacoco.getExecutions()) {
                // Unless the pom names a phase, the goal does not run before verify.
                String phase = execution.getPhase() == null ? "verify" : execution.getPhase();
                if (execution.getGoals().contains(goal) && (goesBeyondTest || !PHASES_AFTER_TEST.contains(phase))) {
                    return true;
                }
            }
        }
        return false;
    }
}
