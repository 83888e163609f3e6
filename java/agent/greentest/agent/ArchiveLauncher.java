package greentest.agent;

import static java.nio.charset.StandardCharsets.UTF_8;

import greentest.usage.Heap;
import greentest.usage.ThreadState;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.jar.Attributes;
import java.util.jar.JarFile;

/**
 * The main class of a test JVM that uses a class data archive.
 *
 * <p>The JVM accepts an archive only if it starts with a class path of the archived jars. Surefire's class path is
 * different: it is one temporary jar, whose manifest lists the project's class folders and then the jars. So the JVM
 * starts with the jars alone, and this class restores Surefire's class path before anything is loaded from it. Every
 * resource is then searched for in the usual order.
 */
public final class ArchiveLauncher {
    private static final String CLASS_PATH = "java.class.path";
    private static final String COMMAND = "sun.java.command";

    private ArchiveLauncher() {}

    /** The arguments are the rest of Surefire's command: {@code -jar}, its temporary jar, and its own arguments. */
    public static void main(String[] arguments) throws Throwable {
        ThreadState thread = ThreadState.current();
        thread.isInAgent = true;
        if (!arguments[0].equals("-jar") || !jarsOf(arguments[1]).equals(System.getProperty(CLASS_PATH))) {
            // greentest then starts the tests again without the archive.
            throw new IllegalStateException("greentest's class data archive was made for other jars");
        }
        String mainClass = attribute(arguments[1], Attributes.Name.MAIN_CLASS);
        setClassPath(arguments[1]);
        System.setProperty(COMMAND, String.join(" ", Arrays.copyOfRange(arguments, 1, arguments.length)));
        thread.isInAgent = false;
        Method main = ClassLoader.getSystemClassLoader().loadClass(mainClass).getMethod("main", String[].class);
        try {
            main.invoke(null, (Object) Arrays.copyOfRange(arguments, 2, arguments.length));
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
    }

    /**
     * Writes the jars of this JVM's class path to {@code file}, for greentest to make an archive of. It writes
     * nothing unless Surefire has started the JVM in the way that {@link #main} expects.
     */
    static void saveJars(File file) throws IOException {
        String classPath = System.getProperty(CLASS_PATH);
        if (System.getProperty(COMMAND).startsWith(classPath + " ")) {
            Files.write(file.toPath(), jarsOf(classPath).getBytes(UTF_8));
        }
    }

    /** The jars that a jar's manifest lists, as a class path. */
    private static String jarsOf(String jar) throws IOException {
        List<String> jars = new ArrayList<>();
        for (String address : attribute(jar, Attributes.Name.CLASS_PATH).split(" ")) {
            File entry = new File(new File(jar).toURI().resolve(address));
            if (entry.isFile() && !jars.contains(entry.getPath())) {
                jars.add(entry.getPath());
            }
        }
        return String.join(File.pathSeparator, jars);
    }

    private static String attribute(String jar, Attributes.Name name) throws IOException {
        try (JarFile file = new JarFile(jar)) {
            return file.getManifest().getMainAttributes().getValue(name);
        }
    }

    private static void setClassPath(String classPath) throws ReflectiveOperationException {
        ClassLoader loader = ClassLoader.getSystemClassLoader();
        Field field = Heap.unlock(Class.forName("jdk.internal.loader.BuiltinClassLoader").getDeclaredField("ucp"));
        Constructor<?> constructor = field.getType().getDeclaredConstructor(String.class, boolean.class);
        constructor.setAccessible(true);
        field.set(loader, constructor.newInstance(classPath, false));
        System.setProperty(CLASS_PATH, classPath);
    }
}
