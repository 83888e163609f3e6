package greentest.extension;

import greentest.protocol.Channel;
import java.io.File;
import java.io.IOException;
import java.util.Properties;
import javax.inject.Named;
import javax.inject.Singleton;
import org.apache.maven.Maven;
import org.apache.maven.eventspy.EventSpy;
import org.apache.maven.execution.ExecutionEvent;
import org.apache.maven.execution.MavenExecutionRequest;
import org.apache.maven.execution.MavenExecutionResult;
import org.codehaus.plexus.PlexusContainer;
import org.codehaus.plexus.component.repository.exception.ComponentLookupException;
import org.eclipse.aether.RepositoryEvent;

/**
 * Listens for the start and the end of the build that the command line asked for. In a resident Maven, the handler
 * for the end never returns.
 */
@Named("greentest")
@Singleton
public final class BuildListener implements EventSpy {
    private final ResolvedFiles resolved = new ResolvedFiles();
    private PlexusContainer container;
    private MavenExecutionRequest request;
    private Resident resident;

    @Override
    public void init(Context context) {
        container = (PlexusContainer) context.getData().get("plexus");
        Build.container = container;
    }

    @Override
    public void onEvent(Object event) throws IOException, ComponentLookupException, IllegalAccessException {
        Build build = Build.current;
        if (event instanceof MavenExecutionRequest) {
            begin((MavenExecutionRequest) event);
        } else if (event instanceof RepositoryEvent) {
            resolved.note((RepositoryEvent) event);
        } else if (event instanceof ExecutionEvent && build != null) {
            ExecutionEvent execution = (ExecutionEvent) event;
            if (execution.getType() == ExecutionEvent.Type.MojoStarted) {
                Marks.open(Marks.nameOf(execution.getMojoExecution()));
            } else if (execution.getType() == ExecutionEvent.Type.MojoSucceeded) {
                Marks.close(Marks.nameOf(execution.getMojoExecution()));
            } else if (execution.getType() == ExecutionEvent.Type.MojoFailed) {
                Marks.close(Marks.nameOf(execution.getMojoExecution()));
                build.failures.put(execution.getException(), execution.getMojoExecution());
            }
        } else if (event instanceof MavenExecutionResult && build != null) {
            BuildResult outcome = new BuildResult(request, resolved, build, (MavenExecutionResult) event);
            if (resident != null) {
                resident.stay(outcome);
            }
            try (Channel channel = new Channel(build.folder)) {
                outcome.send(channel, false);
            }
        }
    }

    @Override
    public void close() {}

    private void begin(MavenExecutionRequest first) throws ComponentLookupException, IllegalAccessException {
        // Surefire copies user properties into the test JVM, so the properties that greentest passed are removed
        // here.
        Properties user = first.getUserProperties();
        String channel = (String) user.remove("greentest.channel");
        String wakeSignal = (String) user.remove("greentest.wake");
        String idleSeconds = (String) user.remove("greentest.idle");
        if (channel == null) {
            return;
        }
        boolean hasOtherExtensions = user.getProperty("maven.ext.class.path", "").contains(File.pathSeparator);
        if (!hasOtherExtensions) {
            user.remove("maven.ext.class.path");
        }
        request = first;
        Build.current = new Build(new File(channel));
        if (wakeSignal != null && !hasOtherExtensions && canStay()) {
            resident = new Resident(container, first, resolved, new WakeSignal(new File(wakeSignal), Long.parseLong(idleSeconds)));
        }
    }

    /**
     * Whether this Maven can be a resident. It cannot if there is another core extension, which may keep state
     * from one build to the next, or another event spy, which would wait for Maven to end. Nor can it with Maven 4's
     * {@code --resume}, which changes the request to build only what failed last.
     */
    private boolean canStay() throws ComponentLookupException, IllegalAccessException {
        for (EventSpy spy : container.lookupList(EventSpy.class)) {
            boolean isMavensOwn = spy.getClass().getProtectionDomain().getCodeSource()
                    .equals(Maven.class.getProtectionDomain().getCodeSource());
            if (!(spy instanceof BuildListener) && !isMavensOwn) {
                return false;
            }
        }
        return !new Plugins(container).hasCoreExtension() && !Boolean.TRUE.equals(new Reflector(request).get("resume"));
    }
}
