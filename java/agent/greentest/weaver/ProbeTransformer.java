package greentest.weaver;

import greentest.protocol.UsageEvent;
import greentest.usage.Libraries;
import greentest.usage.Probes;
import greentest.usage.ThreadState;
import greentest.usage.UsageLog;
import java.io.File;
import java.lang.instrument.ClassFileTransformer;
import java.net.URISyntaxException;
import java.net.URL;
import java.security.ProtectionDomain;

/**
 * Adds probes to each class that is loaded from a folder, as the project's own classes are. Classes from a jar get
 * no probes, since the whole jar counts as one input.
 */
final class ProbeTransformer implements ClassFileTransformer {
    private final File cache;

    ProbeTransformer(File cache) {
        this.cache = cache;
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        if (loader == null || name == null || old != null) {
            return null;
        }
        ThreadState thread = ThreadState.current();
        boolean wasInAgent = thread.isInAgent;
        thread.isInAgent = true;
        try {
            String read = thread.fileOf(name);
            String file = read != null ? read : fileIn(domain, name);
            if (file == null) {
                Probes.definedWithoutProbes(name);
                return watchLibrary(name.replace('/', '.'), loader, bytes);
            }
            if (Weaver.seesAgent(loader)) {
                ProbedClass woven = weave(file, bytes);
                return woven.withBase(Probes.register(name, file, woven.methods, loader));
            }
            UsageLog.add(UsageEvent.unprobed(name, "its class loader hides the agent"));
        } catch (URISyntaxException | RuntimeException | LinkageError e) {
            UsageLog.add(UsageEvent.unprobed(name, String.valueOf(e.getMessage())));
        } finally {
            thread.isInAgent = wasInAgent;
        }
        return null;
    }

    private static byte[] watchLibrary(String className, ClassLoader loader, byte[] bytes) {
        // Skip generated classes such as proxies: they hold only what reflection would return again.
        boolean isGenerated = className.contains("$$") || className.contains("$Proxy") || className.contains("$Mockito");
        boolean isOursOrJdks = loader == ProbeTransformer.class.getClassLoader() || loader == ClassLoader.getSystemClassLoader().getParent()
                || className.startsWith("jdk.internal.") || className.startsWith("sun.");
        if (isGenerated || isOursOrJdks || Libraries.isStateless(className) || !Libraries.areCompared()) {
            return null;
        }
        try {
            return LibraryClass.watch(className, loader, bytes);
        } catch (RuntimeException e) {
            // ASM cannot read or rewrite the class. Register it anyway, since its fields can still be compared.
            Libraries.register(className, loader);
            return null;
        }
    }

    /**
     * Finds the class file if no tap saw the loader read it. Null for a class from a jar, or one that was generated.
     */
    private static String fileIn(ProtectionDomain domain, String name) throws URISyntaxException {
        URL source = domain == null || domain.getCodeSource() == null ? null : domain.getCodeSource().getLocation();
        if (source == null || !source.getProtocol().equals("file") || !source.getPath().endsWith("/")) {
            return null;
        }
        File file = new File(new File(source.toURI()), name + ".class");
        return file.isFile() ? file.getPath() : null;
    }

    private ProbedClass weave(String file, byte[] original) {
        File cacheFile = new File(cache, Integer.toHexString(file.hashCode()));
        ProbedClass woven = ProbedClass.load(cacheFile, original);
        if (woven == null) {
            woven = ProbeInserter.weave(original);
            woven.save(cacheFile, original);
        }
        return woven;
    }
}
