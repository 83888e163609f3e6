package greentest.extension;

import greentest.protocol.KeyedMessage;
import greentest.protocol.KeyedMessage.BuildKey;
import java.io.File;
import java.time.LocalDate;
import java.time.ZoneId;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.eclipse.aether.RepositoryEvent;
import org.eclipse.aether.metadata.Metadata;
import org.eclipse.aether.repository.LocalRepositoryManager;
import org.eclipse.aether.repository.RemoteRepository;

/**
 * The files that this Maven has taken from repositories since it started. The set is kept from one build of a
 * resident to the next, since Maven caches what it has resolved and may not report it again.
 */
final class ResolvedFiles {
    private final Set<File> files = ConcurrentHashMap.newKeySet();
    /** When a new Maven would ask a remote repository again about a snapshot or a range of versions. */
    private final AtomicLong expiry = new AtomicLong(Long.MAX_VALUE);

    void note(RepositoryEvent event) {
        if (event.getType().name().endsWith("_DOWNLOADING")) {
            Marks.open(Marks.DOWNLOAD);
        } else if (event.getType().name().endsWith("_DOWNLOADED")) {
            Marks.close(Marks.DOWNLOAD);
        }
        boolean isMetadata = event.getType() == RepositoryEvent.EventType.METADATA_RESOLVED;
        if (!isMetadata && event.getType() != RepositoryEvent.EventType.ARTIFACT_RESOLVED) {
            return;
        }
        if (event.getFile() != null && event.getFile().isFile()) {
            files.add(event.getFile());
        }
        if (isMetadata) {
            // Add the local metadata file, even if it does not exist yet. It appears when a version is installed,
            // and that version may satisfy a range or replace a snapshot.
            LocalRepositoryManager local = event.getSession().getLocalRepositoryManager();
            files.add(new File(local.getRepository().getBasedir(), local.getPathForLocalMetadata(event.getMetadata())));
        }
        if (isMetadata && event.getRepository() instanceof RemoteRepository && !event.getSession().isOffline()) {
            boolean isSnapshot = event.getMetadata().getNature() != Metadata.Nature.RELEASE;
            String policy = ((RemoteRepository) event.getRepository()).getPolicy(isSnapshot).getUpdatePolicy();
            String override = event.getSession().getUpdatePolicy();
            expiry.accumulateAndGet(nextUpdate(override == null ? policy : override), Math::min);
        }
    }

    private static long nextUpdate(String policy) {
        if (policy.equals("never")) {
            return Long.MAX_VALUE;
        } else if (policy.equals("daily") || policy.isEmpty()) {
            return LocalDate.now().plusDays(1).atStartOfDay(ZoneId.systemDefault()).toInstant().toEpochMilli();
        }
        boolean isInterval = policy.matches("interval:\\d{1,9}");
        long minutes = isInterval ? Long.parseLong(policy.substring("interval:".length())) : 0;
        return System.currentTimeMillis() + TimeUnit.MINUTES.toMillis(minutes);
    }

    void addTo(KeyedMessage<BuildKey> message) {
        message.add(BuildKey.SET_UP, files);
        message.add(BuildKey.EXPIRY_MILLIS, expiry.get() == Long.MAX_VALUE ? null : expiry.get());
    }
}
