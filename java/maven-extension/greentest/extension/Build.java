package greentest.extension;

import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.maven.plugin.MojoExecution;
import org.codehaus.plexus.PlexusContainer;

/** What one build has done so far. A resident Maven has many, one after another. */
final class Build {
    /** Null in a Maven that greentest did not start. */
    static volatile Build current;

    /** Maven's components. */
    static volatile PlexusContainer container;

    /** The folder in which greentest accepts connections. */
    final File folder;
    final List<Step> steps = new CopyOnWriteArrayList<>();
    /** The Surefire configurations that have run. */
    final Set<String> executed = ConcurrentHashMap.newKeySet();
    final Map<Throwable, MojoExecution> failures = new ConcurrentHashMap<>();

    boolean hasReportedReactor;
    /** Only single steps of an earlier build are run. */
    boolean isReplay;
    /** Set while a compiler is to take only {@link #sources}, and put their classes here. */
    File scratch;
    List<String> sources = new ArrayList<>();

    Build(File folder) {
        this.folder = folder;
    }
}
