package greentest.lab;

import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.util.JavacTask;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Writer;
import java.net.URI;
import java.nio.charset.Charset;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/** Compiles variants of one source file in memory, again and again. */
public final class Compiler extends ForwardingJavaFileManager<JavaFileManager> {
    private static final String LOMBOK = "lombok.launch.AnnotationProcessorHider$AnnotationProcessor";

    private final Map<String, ByteArrayOutputStream> classes = new TreeMap<>();
    // With no line numbers, two variants that differ only in layout have the same bytes.
    private final List<String> options = new ArrayList<>(List.of("-g:none", "-parameters", "-implicit:none", "-nowarn"));
    private final URI file;
    private final Charset encoding;

    private Compiler(String file, String encoding, String classPath) {
        super(ToolProvider.getSystemJavaCompiler().getStandardFileManager(null, null, null));
        this.file = new File(file).toURI();
        this.encoding = encoding.isEmpty() ? Charset.defaultCharset() : Charset.forName(encoding);
        // What other processors generate is among the project's classes already. Lombok changes the class itself.
        options.addAll(classPath.contains("/org/projectlombok/lombok/") ? List.of("-processor", LOMBOK) : List.of("-proc:none"));
        options.addAll(List.of("-classpath", classPath));
    }

    /** The arguments are the file and its encoding; the class path comes as the first question. */
    public static void main(String[] arguments) throws InterruptedException {
        Compiler[] compiler = new Compiler[1];
        Talk.serve(question -> {
            if (question[0].equals("path")) {
                compiler[0] = new Compiler(arguments[0], arguments[1], question[1]);
                return List.of("ok");
            }
            return compiler[0].answer(question);
        });
    }

    private List<String> answer(String[] question) throws IOException {
        String text = new String(Base64.getDecoder().decode(question[1]), encoding);
        JavaFileObject source = new SimpleJavaFileObject(file, JavaFileObject.Kind.SOURCE) {
            @Override
            public CharSequence getCharContent(boolean ignoreEncodingErrors) {
                return text;
            }
        };
        DiagnosticCollector<JavaFileObject> said = new DiagnosticCollector<>();
        JavacTask task = (JavacTask) ToolProvider.getSystemJavaCompiler()
                .getTask(Writer.nullWriter(), this, said, options, null, List.of(source));
        if (question[0].equals("outline")) {
            CompilationUnitTree unit = task.parse().iterator().next();
            task.analyze();
            return new Outline(task, unit, text, encoding).of(question[2]);
        }
        classes.clear();
        if (!task.call()) {
            said.getDiagnostics().stream().filter(it -> it.getKind() == Diagnostic.Kind.ERROR).findFirst().ifPresent(it -> {
                throw new IllegalArgumentException("line " + it.getLineNumber() + ": " + it.getMessage(null));
            });
        }
        StringJoiner all = new StringJoiner(" ");
        classes.forEach((name, bytes) -> all.add(name).add(Base64.getEncoder().encodeToString(bytes.toByteArray())));
        return List.of("ok", all.toString());
    }

    @Override
    public JavaFileObject getJavaFileForOutput(Location place, String name, JavaFileObject.Kind kind, FileObject sibling) {
        return new SimpleJavaFileObject(URI.create("memory:/class"), kind) {
            @Override
            public OutputStream openOutputStream() {
                return classes.computeIfAbsent(name, it -> new ByteArrayOutputStream());
            }
        };
    }
}
