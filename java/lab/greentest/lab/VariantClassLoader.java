package greentest.lab;

import java.net.URL;
import java.net.URLClassLoader;
import java.util.Map;

/** Loads the project's classes afresh, with the classes of one source file replaced by a variant's. */
final class VariantClassLoader extends URLClassLoader {
    static {
        registerAsParallelCapable();
    }

    /** Class files by binary name. */
    private final Map<String, byte[]> replaced;

    VariantClassLoader(URL[] path, ClassLoader parent, Map<String, byte[]> replaced) {
        super(path, parent);
        this.replaced = replaced;
    }

    /** Looks at the replaced classes before the parent, whose jars may hold a released copy of the same class. */
    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        byte[] bytes = replaced.get(name);
        if (bytes == null) {
            return super.loadClass(name, resolve);
        }
        synchronized (getClassLoadingLock(name)) {
            Class<?> loaded = findLoadedClass(name);
            return loaded != null ? loaded : defineClass(name, bytes, 0, bytes.length);
        }
    }
}
