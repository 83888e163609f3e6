package greentest.usage;

import greentest.protocol.Scope;
import greentest.protocol.UsageEvent;
import greentest.protocol.UsageEvent.FileAccess;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Set;

/** Records each of the JDK's many file operations as a {@code FileAccess}. */
final class FileUse {
    /** {@code RandomAccessFile.O_RDONLY}. */
    private static final int READ_ONLY = 1;

    /** Once a test has made a symbolic link, a path in a folder that tests have made may lead anywhere. */
    private static volatile boolean hasMadeSymbolicLink;

    private FileUse() {}

    static void note(Tap tap, Object self, Object first, Object second) {
        switch (tap) {
            case STREAM_IN:
            case ZIP:
                use(FileAccess.READ, first);
                break;
            case STREAM_OUT:
                open(first, false, true, !(Boolean) second);
                break;
            case RANDOM_ACCESS:
                open(first, true, ((Integer) second & READ_ONLY) == 0, false);
                break;
            case PATH_OPEN:
                Set<?> options = (Set<?>) second;
                boolean writes = options.contains(StandardOpenOption.WRITE) || options.contains(StandardOpenOption.APPEND);
                boolean reads = !writes || options.contains(StandardOpenOption.READ);
                open(first, reads, writes, options.contains(StandardOpenOption.TRUNCATE_EXISTING));
                break;
            case FILE_CHECK:
            case PATH_REAL:
                use(FileAccess.CHECK, self);
                break;
            case PATH_CHECK:
                use(FileAccess.CHECK, first);
                break;
            case FILE_LIST:
                use(FileAccess.LIST, self);
                break;
            case PATH_LIST:
                use(FileAccess.LIST, first);
                break;
            case FILE_CREATE:
            case PATH_CREATE:
            case PATH_SYMBOLIC_LINK:
                if (tap == Tap.PATH_SYMBOLIC_LINK) {
                    hasMadeSymbolicLink = true;
                }
                Object created = tap == Tap.FILE_CREATE ? self : first;
                use(file(created).exists() ? FileAccess.CHECK : FileAccess.OVERWRITE, created);
                break;
            case FILE_DELETE:
            case PATH_DELETE:
                // Record a folder's deletion as APPEND, since its earlier content matters: the deletion fails
                // unless the folder is empty.
                Object deleted = tap == Tap.FILE_DELETE ? self : first;
                use(file(deleted).isDirectory() ? FileAccess.APPEND : FileAccess.OVERWRITE, deleted);
                break;
            case FILE_TEMPORARY:
                use(FileAccess.OVERWRITE, first);
                break;
            case FILE_RENAME:
                copy(self, first);
                break;
            case PATH_COPY:
                copy(first, second);
                break;
            case PATH_LINK:
                copy(second, first);
                break;
            default:
                break;
        }
    }

    private static void open(Object path, boolean reads, boolean writes, boolean truncates) {
        if (writes && (truncates || !file(path).exists())) {
            use(FileAccess.OVERWRITE, path);
        } else if (writes) {
            use(FileAccess.APPEND, path);
        }
        if (reads) {
            use(FileAccess.READ, path);
        }
    }

    /**
     * Records a read of {@code from} and a write of {@code to}. If {@code to} is an existing folder, it only
     * counts as checked, because copying a folder copies none of the files in it.
     */
    private static void copy(Object from, Object to) {
        use(FileAccess.READ, from);
        use(file(to).isDirectory() ? FileAccess.CHECK : FileAccess.OVERWRITE, to);
    }

    private static void use(FileAccess access, Object subject) {
        File file = file(subject);
        record(access, file);
        if (hasMadeSymbolicLink && access != FileAccess.OVERWRITE) {
            try {
                record(access, file.getCanonicalFile());
            } catch (IOException e) {
                // The path leads nowhere, so the operation fails whatever other files hold.
            }
        }
    }

    private static void record(FileAccess access, File file) {
        String path = file.getAbsolutePath();
        boolean isWrite = access == FileAccess.OVERWRITE || access == FileAccess.APPEND;
        if (!isWrite && Scans.isScanning()) {
            UsageLog.addOnce(UsageEvent.scanned(path));
        } else if (path.endsWith(".class") && access == FileAccess.READ && file.isFile()) {
            ThreadState.current().readsClassFile(path);
        } else if (access == FileAccess.CHECK && path.endsWith(".class")
                && path.endsWith("/" + ThreadState.current().lastClassName.replace('.', '/') + ".class")) {
            // A class loader is searching for a class. The lookup by name has been recorded, and covers this check.
            return;
        } else if (UsageLog.isNew(access, path)) {
            String retainedBy = isWrite ? Scope.NONE : Callers.retainingScope();
            if (retainedBy != null) {
                // Before JDK 25, an empty path does not exist, although its absolute form is the working folder.
                UsageLog.add(UsageEvent.file(access, path, !isWrite && file.getAbsoluteFile().exists(), retainedBy));
            }
        }
    }

    private static File file(Object subject) {
        return subject instanceof Path ? ((Path) subject).toFile() : new File(subject.toString());
    }
}
