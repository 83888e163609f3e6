package greentest.extension;

import greentest.protocol.Channel;
import greentest.protocol.Message;
import greentest.protocol.Reply;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import java.util.TimeZone;
import org.apache.maven.Maven;
import org.apache.maven.execution.DefaultMavenExecutionRequest;
import org.apache.maven.execution.MavenExecutionRequest;
import org.apache.maven.execution.MavenExecutionResult;
import org.codehaus.plexus.PlexusContainer;
import org.codehaus.plexus.classworlds.realm.NoSuchRealmException;
import org.codehaus.plexus.component.repository.exception.ComponentLookupException;
import org.slf4j.LoggerFactory;

/** Keeps this Maven running after its first build, and builds again at each {@code WakeSignal}. */
final class Resident {
    private final PlexusContainer container;
    private final ResolvedFiles resolved;
    private final WakeSignal wakeSignal;
    /** This field and the next three hold the request and the JVM's state from before any plugin ran. */
    private final MavenExecutionRequest request;
    private final Properties systemProperties = (Properties) System.getProperties().clone();
    private final Locale locale = Locale.getDefault();
    private final TimeZone zone = TimeZone.getDefault();
    /** The last build that went through all its steps. */
    private BuildResult lastComplete;
    /** The last build that started the whole lifecycle, and so loaded the plugins. */
    private Build lastWhole = Build.current;

    Resident(PlexusContainer container, MavenExecutionRequest first, ResolvedFiles resolved, WakeSignal wakeSignal) {
        this.container = container;
        this.resolved = resolved;
        this.wakeSignal = wakeSignal;
        request = copy(first);
    }

    /** Reports the first build, and then runs a build for each wake signal. Never returns. */
    void stay(BuildResult firstResult) {
        File folder = Build.current.folder;
        try {
            wakeSignal.connect();
            try (Channel channel = new Channel(folder)) {
                reportResult(firstResult, channel);
            }
            while (true) {
                wakeSignal.await();
                Build.current = new Build(folder);
                try (Channel channel = new Channel(folder)) {
                    reportResult(runRequestedBuild(channel), channel);
                }
            }
        } catch (Exception | Error e) {
            LoggerFactory.getLogger(Resident.class).error("The resident Maven gives up", e);
        } finally {
            System.exit(1);
        }
    }

    private BuildResult runRequestedBuild(Channel channel)
            throws IOException, ComponentLookupException, IllegalAccessException, NoSuchRealmException {
        Build build = Build.current;
        build.isReplay = true;
        Reply reply = channel.ask(Message.awake(lastComplete == null ? "" : lastComplete.id));
        while (reply instanceof Reply.Compile || reply instanceof Reply.Repeat) {
            reply = channel.ask(Message.compiled(repeatStep(reply)));
        }
        if (reply instanceof Reply.RunTests) {
            MavenExecutionResult result = new Replay(container).test(lastComplete.build.steps, request.getReactorFailureBehavior());
            return new BuildResult(request, resolved, build, result);
        }
        Build.current = new Build(build.folder);
        new Plugins(container).unload(lastWhole.steps);
        // Forget the last build, since its steps may belong to class loaders that have just been closed.
        lastComplete = null;
        lastWhole.steps.clear();
        lastWhole = Build.current;
        // Free those loaders now. Otherwise the heap would grow to hold them beside the ones that replace them.
        System.gc();
        Locale.setDefault(locale);
        TimeZone.setDefault(zone);
        MavenExecutionResult result = container.lookup(Maven.class).execute(requestWith(((Reply.Build) reply).filters));
        return new BuildResult(request, resolved, Build.current, result);
    }

    /** Returns whether the step passed. */
    private boolean repeatStep(Reply reply) throws ComponentLookupException {
        List<Step> steps = lastComplete.build.steps;
        if (reply instanceof Reply.Repeat) {
            return new Replay(container).run(steps.get(((Reply.Repeat) reply).step)) == null;
        }
        Reply.Compile compile = (Reply.Compile) reply;
        return new Replay(container).compile(steps.get(compile.step), new File(compile.scratch), compile.sources);
    }

    private void reportResult(BuildResult outcome, Channel channel) throws IOException {
        if (outcome.isComplete) {
            lastComplete = outcome;
        }
        outcome.logFailures();
        outcome.send(channel, true);
    }

    /**
     * A copy of the first request, with this build's properties that choose tests, such as {@code groups}. Each of the {@code filters} is {@code name=value}, or
     * the name of a property that is not set.
     */
    private MavenExecutionRequest requestWith(List<String> filters) {
        MavenExecutionRequest next = copy(request);
        System.setProperties((Properties) systemProperties.clone());
        for (String filter : filters) {
            String[] parts = filter.split("=", 2);
            for (Properties all : new Properties[] {next.getUserProperties(), next.getSystemProperties(), System.getProperties()}) {
                all.remove(parts[0]);
                if (parts.length > 1) {
                    all.setProperty(parts[0], parts[1]);
                }
            }
        }
        return next;
    }

    /**
     * Copies a request field by field. Maven's own copy method loses {@code -pl}, {@code -T}, the toolchains and
     * more.
     */
    private static MavenExecutionRequest copy(MavenExecutionRequest original) {
        MavenExecutionRequest copy = new DefaultMavenExecutionRequest();
        Reflector from = new Reflector(original);
        Reflector to = new Reflector(copy);
        try {
            for (Field field : from.fields) {
                Object value = from.get(field.getName());
                to.set(field.getName(), value instanceof Properties ? ((Properties) value).clone()
                        : value instanceof Map ? new HashMap<>((Map<?, ?>) value)
                        : value instanceof List ? new ArrayList<>((List<?>) value) : value);
            }
            // Clear this field, so that Maven derives it again from the other fields, including the build's time.
            to.set("projectBuildingRequest", null);
        } catch (IllegalAccessException e) {
            throw new IllegalStateException(e);
        }
        return copy;
    }
}
