package greentest.extension;

import greentest.protocol.Channel;
import java.io.File;
import java.io.IOException;
import java.util.Properties;
import javax.inject.Named;
import javax.inject.Singleton;
import org.apache.maven.eventspy.EventSpy;
import org.apache.maven.execution.ExecutionEvent;
import org.apache.maven.execution.MavenExecutionRequest;
import org.apache.maven.execution.MavenExecutionResult;
import org.codehaus.plexus.PlexusContainer;
import org.codehaus.plexus.component.repository.exception.ComponentLookupException;
import org.eclipse.aether.RepositoryEvent;

/** Sees the command line's build begin and end. If Maven is to stay, that end never returns. */
@Named("greentest")
@Singleton
public final class Spy implements EventSpy {
    private final Resolved resolved = new Resolved();
    private PlexusContainer container;
    private MavenExecutionRequest request;
    private Resident resident;

    @Override
    public void init(Context context) {
        container = (PlexusContainer) context.getData().get("plexus");
        Build.container = container;
    }

    @Override
    public void onEvent(Object event) throws IOException, ComponentLookupException {
        Build build = Build.current;
        if (event instanceof MavenExecutionRequest) {
            begin((MavenExecutionRequest) event);
        } else if (event instanceof RepositoryEvent) {
            resolved.note((RepositoryEvent) event);
        } else if (event instanceof ExecutionEvent && build != null) {
            ExecutionEvent news = (ExecutionEvent) event;
            if (news.getType() == ExecutionEvent.Type.MojoStarted) {
                Marks.open(Marks.nameOf(news.getMojoExecution()));
            } else if (news.getType() == ExecutionEvent.Type.MojoSucceeded) {
                Marks.close(Marks.nameOf(news.getMojoExecution()));
            } else if (news.getType() == ExecutionEvent.Type.MojoFailed) {
                Marks.close(Marks.nameOf(news.getMojoExecution()));
                build.failures.put(news.getException(), news.getMojoExecution());
            }
        } else if (event instanceof MavenExecutionResult && build != null) {
            Outcome outcome = new Outcome(request, resolved, build, (MavenExecutionResult) event);
            if (resident != null) {
                resident.stay(outcome);
            }
            try (Channel channel = new Channel(build.folder)) {
                outcome.tell(channel, false);
            }
        }
    }

    @Override
    public void close() {}

    private void begin(MavenExecutionRequest first) throws ComponentLookupException {
        // Surefire copies user properties into the tests, which are to see nothing of us.
        Properties user = first.getUserProperties();
        String channel = (String) user.remove("greentest.channel");
        String bell = (String) user.remove("greentest.bell");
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
        if (bell != null && !hasOtherExtensions && canStay()) {
            resident = new Resident(container, first, resolved, new Bell(new File(bell), Long.parseLong(idleSeconds)));
        }
    }

    /** A core extension may keep anything from one build to the next, and its spy would wait for an end that never comes. */
    private boolean canStay() throws ComponentLookupException {
        for (EventSpy spy : container.lookupList(EventSpy.class)) {
            if (!(spy instanceof Spy) && !spy.getClass().getName().startsWith("org.apache.maven.plugin.")) {
                return false;
            }
        }
        return !new Plugins(container).hasCoreExtension()
                && request.getSystemProperties().getProperty("maven.version", "").startsWith("3.");
    }
}
