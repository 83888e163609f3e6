package greentest.lab;

import java.net.URL;
import java.net.URLClassLoader;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;

/** The project's classes, loaded afresh, with one file's replaced. */
final class Variant extends URLClassLoader {
    static {
        registerAsParallelCapable();
    }

    private final Map<String, byte[]> replaced = new HashMap<>();

    /** {@code classes} is as {@link Compiler} gives it: names and Base64 in turn. */
    Variant(URL[] path, ClassLoader parent, String classes) {
        super(path, parent);
        String[] words = classes.split(" ");
        for (int i = 0; i + 1 < words.length; i += 2) {
            replaced.put(words[i], Base64.getDecoder().decode(words[i + 1]));
        }
    }

    /** Before the parent's, since a jar there may hold a released copy of the same class. */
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
