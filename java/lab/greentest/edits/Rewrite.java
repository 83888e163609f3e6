package greentest.edits;

import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.ImportTree;
import com.sun.source.tree.Tree;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * One use of an {@link Operator}, as changes to the file's text. It is meant to keep the method's behaviour, but is
 * not proven to: the search tests it like any other edit.
 */
public final class Rewrite {
    private static final Pattern QUALIFIED_NAME = Pattern.compile("((?:[a-z]\\w*\\.)+)([A-Z]\\w*)");

    /** What it does, for the user to read. All rewrites of one operator have the same. */
    public final String description;
    /** The code that it is about. */
    public final Tree site;
    public final List<Splice> splices = new ArrayList<>();

    private final MethodBody body;

    /** Puts text in place of a range of the file. */
    public static final class Splice {
        public final int start;
        public final int end;
        public final String text;
        /** It adds an import or a field, which is added once even if several rewrites need it. */
        public final boolean isShared;

        Splice(int start, int end, String text, boolean isShared) {
            this.start = start;
            this.end = end;
            this.text = text;
            this.isShared = isShared;
        }
    }

    Rewrite(MethodBody body, String description, Tree site) {
        this.body = body;
        this.description = description;
        this.site = site;
    }

    Rewrite replace(int start, int end, String text) {
        splices.add(new Splice(start, end, text, false));
        return this;
    }

    Rewrite replace(Tree tree, String text) {
        return replace(body.start(tree), body.end(tree), text);
    }

    /** Removes a statement, and the white space up to what follows it. */
    Rewrite remove(Tree statement) {
        String rest = body.source.substring(body.end(statement));
        return replace(body.start(statement), body.source.length() - rest.stripLeading().length(), "");
    }

    Rewrite addBefore(Tree statement, String line) {
        return replace(body.start(statement), body.start(statement), line + newLineLike(statement));
    }

    Rewrite addAfter(Tree statement, String line) {
        return replace(body.end(statement), body.end(statement), newLineLike(statement) + line);
    }

    void addShared(int position, String text) {
        splices.add(new Splice(position, position, text, true));
    }

    String lineBreak() {
        return body.source.contains("\r\n") ? "\r\n" : "\n";
    }

    /** A line break, and the indentation of the line on which {@code tree} starts. */
    String newLineLike(Tree tree) {
        String line = body.source.substring(body.source.lastIndexOf('\n', body.start(tree)) + 1, body.start(tree));
        return lineBreak() + line.substring(0, line.length() - line.stripLeading().length());
    }

    /** Shortens the class names in a type such as {@code java.util.List<java.io.File>}, and adds imports for them. */
    String typeName(Object type) {
        return QUALIFIED_NAME.matcher(type.toString().replace(",", ", "))
                .replaceAll(name -> Matcher.quoteReplacement(imported(name.group(1), name.group(2))));
    }

    private String imported(String prefix, String name) {
        CompilationUnitTree unit = body.path.getCompilationUnit();
        List<ImportTree> imports = unit.getImports().stream().filter(it -> !it.isStatic()).collect(Collectors.toList());
        List<String> names = imports.stream().map(it -> it.getQualifiedIdentifier().toString()).collect(Collectors.toList());
        if (names.stream().anyMatch(it -> it.endsWith("." + name) && !it.equals(prefix + name))) {
            return prefix + name;
        }
        boolean isImplicit = prefix.equals("java.lang.") || prefix.equals(unit.getPackageName() + ".");
        if (isImplicit || names.contains(prefix + name) || names.contains(prefix + "*")) {
            return name;
        }
        String line = "import " + prefix + name + ";";
        int before = (int) names.stream().takeWhile(it -> it.compareTo(prefix + name) < 0).count();
        if (before > 0) {
            addShared(body.end(imports.get(before - 1)), lineBreak() + line);
        } else if (!imports.isEmpty()) {
            addShared(body.start(imports.get(0)), line + lineBreak());
        } else if (unit.getPackage() != null) {
            addShared(body.end(unit.getPackage()), lineBreak() + lineBreak() + line);
        } else {
            addShared(0, line + lineBreak());
        }
        return name;
    }
}
