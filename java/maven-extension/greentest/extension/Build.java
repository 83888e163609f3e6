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

/** What one build has done so far. A resident Maven runs many builds, one after another. */
final class Build {
    /** Null in a Maven that greentest did not start. */
    static volatile Build current;

    /** Maven's components. */
    static volatile PlexusContainer container;

    /** The folder in which greentest accepts connections. */
    final File folder;
    final List<Step> steps = new CopyOnWriteArrayList<>();
    /** The Surefire configurations that have run, each as its project's name and its checksum. */
    final Set<String> executed = ConcurrentHashMap.newKeySet();
    final Map<Throwable, MojoExecution> failures = new ConcurrentHashMap<>();

    boolean hasReportedReactor;
    /** Whether this build only runs single steps of an earlier build again, rather than the whole lifecycle. */
    boolean isReplay;
    /** The scratch folder of a narrow compile, which takes only {@link #sources}. Null at any other time. */
    File scratch;
    List<String> sources = new ArrayList<>();

    Build(File folder) {
        this.folder = folder;
    }
}
