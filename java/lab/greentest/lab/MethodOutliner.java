package greentest.lab;

import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.StatementTree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TreePathScanner;
import com.sun.source.util.Trees;
import greentest.edits.MethodBody;
import greentest.edits.Operator;
import greentest.edits.Rewrite;
import greentest.edits.StatementRules;
import greentest.lab.Protocol.Reply;
import java.nio.charset.Charset;
import java.util.List;
import java.util.StringJoiner;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javax.lang.model.element.Element;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.TypeElement;
import javax.lang.model.type.ArrayType;
import javax.lang.model.type.TypeMirror;

/** Finds a method's statements and the edits that can be made to it, with byte offsets in its source file. */
final class MethodOutliner {
    private final JavacTask task;
    private final Trees trees;
    private final CompilationUnitTree unit;
    private final String text;
    private final Charset encoding;
    private Reply reply = Reply.methodNotFound();

    MethodOutliner(JavacTask task, CompilationUnitTree unit, String text, Charset encoding) {
        this.task = task;
        this.trees = Trees.instance(task);
        this.unit = unit;
        this.text = text;
        this.encoding = encoding;
    }

    /** Outlines the method {@code wanted}, which is written as {@code a/Cart.total(I)J}. */
    Reply outline(String wanted) {
        new TreePathScanner<Void, Void>() {
            @Override
            public Void visitMethod(MethodTree method, Void nothing) {
                Element element = trees.getElement(getCurrentPath());
                if (method.getBody() != null && element != null && name((ExecutableElement) element).equals(wanted)) {
                    StringJoiner values = new StringJoiner(", ");
                    values.add(element.getModifiers().contains(Modifier.STATIC) ? "null" : "this");
                    method.getParameters().forEach(parameter -> values.add(parameter.getName()));
                    MethodBody body = new MethodBody(task, getCurrentPath(), text);
                    List<StatementRules> rules =
                            body.statements.stream().map(it -> new StatementRules(body, it)).collect(Collectors.toList());
                    reply = Reply.outline(
                            bytesBefore(body.start(method.getBody()) + 1),
                            values.toString(),
                            IntStream.range(0, rules.size()).mapToObj(it -> describe(body, rules, it)).collect(Collectors.toList()),
                            Operator.rewrites(body).stream().map(it -> describe(body, it)).collect(Collectors.toList()));
                }
                return super.visitMethod(method, nothing);
            }
        }.scan(unit, null);
        return reply;
    }

    private String name(ExecutableElement method) {
        StringJoiner types = new StringJoiner("", "(", ")" + descriptor(method.getReturnType()));
        method.getParameters().forEach(parameter -> types.add(descriptor(parameter.asType())));
        return internalName(method.getEnclosingElement()) + "." + method.getSimpleName() + types;
    }

    private String internalName(Element type) {
        return task.getElements().getBinaryName((TypeElement) type).toString().replace('.', '/');
    }

    private String descriptor(TypeMirror type) {
        switch (type.getKind()) {
            case BOOLEAN:
                return "Z";
            case LONG:
                return "J";
            case ARRAY:
                return "[" + descriptor(((ArrayType) type).getComponentType());
            case DECLARED:
            case TYPEVAR:
                return "L" + internalName(task.getTypes().asElement(task.getTypes().erasure(type))) + ";";
            default:
                return type.getKind().name().substring(0, 1);
        }
    }

    private Protocol.Statement describe(MethodBody body, List<StatementRules> rules, int index) {
        StatementRules own = rules.get(index);
        Function<Predicate<StatementRules>, List<Integer>> where = fits ->
                IntStream.range(0, rules.size()).filter(it -> fits.test(rules.get(it))).boxed().collect(Collectors.toList());
        StatementTree statement = body.statements.get(index);
        return new Protocol.Statement(
                bytesBefore(body.start(statement)),
                bytesBefore(body.end(statement)),
                own.isRemovable(),
                where.apply(own::fitsBefore),
                where.apply(own::fitsInPlaceOf));
    }

    private Protocol.Rewrite describe(MethodBody body, Rewrite rewrite) {
        int statement = body.statements.indexOf(body.statementOf(rewrite.site));
        Protocol.Rewrite described = new Protocol.Rewrite(rewrite.description, statement);
        for (Rewrite.Splice splice : rewrite.splices) {
            described.addSplice(bytesBefore(splice.start), bytesBefore(splice.end), splice.text.getBytes(encoding), splice.isShared);
        }
        return described;
    }

    private int bytesBefore(int offset) {
        return text.substring(0, Math.max(offset, 0)).getBytes(encoding).length;
    }
}
