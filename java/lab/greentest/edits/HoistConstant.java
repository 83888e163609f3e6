package greentest.edits;

import com.sun.source.tree.BinaryTree;
import com.sun.source.tree.ClassTree;
import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.LiteralTree;
import com.sun.source.tree.MemberSelectTree;
import com.sun.source.tree.MethodInvocationTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.VariableTree;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import javax.lang.model.element.Element;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.VariableElement;

/**
 * Compiles a constant {@code Pattern} or {@code DateTimeFormatter} once, into a static field. That includes the
 * pattern that {@code matches}, {@code replaceAll}, {@code replaceFirst} and {@code split} compile for each call.
 */
final class HoistConstant extends Operator {
    private static final String PATTERN = "java.util.regex.Pattern";
    private static final String FORMATTER = "java.time.format.DateTimeFormatter";
    /** {@code String.split} needs no pattern for one ordinary or escaped character. */
    private static final String PLAIN_SEPARATOR = "(?s)[^.$|()\\[{^?*+\\\\]|\\\\\\W";

    /** The name of each new field, by its initialiser. */
    private final Map<String, String> fields = new HashMap<>();

    HoistConstant(MethodBody body) {
        super(body, "hoist a constant pattern or formatter into a field");
    }

    @Override
    Rewrite rewrite(Tree tree) {
        if (!(tree instanceof MethodInvocationTree) || !canHaveStaticFields()) {
            return null;
        }
        Call call = new Call((MethodInvocationTree) tree);
        if (call.receiver == null || call.arguments.isEmpty() || !isConstant(call.arguments.get(0))) {
            return null;
        }
        Rewrite rewrite = newRewrite(tree);
        Tree regex = call.arguments.get(0);
        boolean isFactory = call.name.equals("compile") && body.isA(call.receiver, PATTERN)
                || call.name.equals("ofPattern") && body.isA(call.receiver, FORMATTER);
        if (isFactory && call.arguments.stream().allMatch(this::isConstant)) {
            return rewrite.replace(tree, field(rewrite, call, body.type(tree).toString(), body.text(tree)));
        }
        if (call.is("matches", 2) && body.isA(call.receiver, PATTERN)) {
            return rewrite.replace(body.start(tree), body.start(call.arguments.get(1)), pattern(rewrite, call) + ".matcher(")
                    .replace(body.end(tree), body.end(tree), ".matches()");
        }
        if (!body.isA(call.receiver, "java.lang.String")) {
            return null;
        }
        int start = body.start(tree);
        int afterReceiver = body.end(call.receiver);
        if (call.is("matches", 1)) {
            return rewrite.replace(start, start, pattern(rewrite, call) + ".matcher(")
                    .replace(afterReceiver, body.end(regex), ").matches(");
        }
        if (call.is("replaceAll", 2) || call.is("replaceFirst", 2)) {
            return rewrite.replace(start, start, pattern(rewrite, call) + ".matcher(")
                    .replace(afterReceiver, body.start(call.arguments.get(1)), ")." + call.name + "(");
        }
        if (call.name.equals("split") && !String.valueOf(value(regex)).matches(PLAIN_SEPARATOR)) {
            return rewrite.replace(start, start, pattern(rewrite, call) + ".split(").replace(afterReceiver, body.end(regex), "");
        }
        return null;
    }

    private ClassTree owner() {
        return (ClassTree) body.path.getParentPath().getLeaf();
    }

    private boolean canHaveStaticFields() {
        Element owner = body.element(body.method).getEnclosingElement();
        boolean isTopLevel = body.path.getParentPath().getParentPath().getLeaf().getKind() == Tree.Kind.COMPILATION_UNIT;
        return owner().getKind() == Tree.Kind.CLASS && (isTopLevel || owner.getModifiers().contains(Modifier.STATIC));
    }

    /** Made of literals and static final fields. */
    private boolean isConstant(Tree tree) {
        Tree inner = withoutParentheses(tree);
        if (inner instanceof BinaryTree) {
            return isConstant(((BinaryTree) inner).getLeftOperand()) && isConstant(((BinaryTree) inner).getRightOperand());
        }
        boolean isName = inner instanceof IdentifierTree || inner instanceof MemberSelectTree;
        return inner instanceof LiteralTree
                || isName
                        && body.element(inner) instanceof VariableElement
                        && body.element(inner).getModifiers().containsAll(Set.of(Modifier.STATIC, Modifier.FINAL));
    }

    private Object value(Tree constant) {
        Element element = body.element(constant);
        return constant instanceof LiteralTree
                ? ((LiteralTree) constant).getValue()
                : element instanceof VariableElement ? ((VariableElement) element).getConstantValue() : null;
    }

    private String pattern(Rewrite rewrite, Call call) {
        return field(rewrite, call, PATTERN, rewrite.typeName(PATTERN) + ".compile(" + body.text(call.arguments.get(0)) + ")");
    }

    /** Adds a field, and returns its name. It is named after the variable that takes the result, or the method. */
    private String field(Rewrite rewrite, Call call, String type, String initialiser) {
        Tree parent = body.parent(call.tree);
        Object subject = parent instanceof VariableTree ? ((VariableTree) parent).getName() : body.method.getName();
        String words = subject.toString().replaceAll("([a-z0-9])([A-Z])", "$1_$2").toUpperCase(Locale.ROOT);
        String suffix = type.equals(PATTERN) ? "PATTERN" : "FORMATTER";
        String name = fields.computeIfAbsent(
                initialiser, it -> newName(words.endsWith(suffix) ? words : words + "_" + suffix, body.source));
        String declaration = "private static final " + rewrite.typeName(type) + " " + name + " = " + initialiser + ";";
        rewrite.addShared(fieldPosition(call), rewrite.newLineLike(body.method) + declaration);
        return name;
    }

    /**
     * As early in the class as the fields that the call names allow, since another field's initialiser may call the
     * method.
     */
    private int fieldPosition(Call call) {
        ClassTree owner = owner();
        int header = Stream.concat(Stream.of(owner.getModifiers()), owner.getTypeParameters().stream())
                .mapToInt(body::end)
                .reduce(body.start(owner), Math::max);
        return call.arguments.stream()
                .flatMap(it -> body.all(IdentifierTree.class, it))
                .map(body::element)
                .filter(it -> it != null && it.getKind().isField())
                .map(body::declaration)
                .filter(owner.getMembers()::contains)
                .mapToInt(body::end)
                .reduce(body.source.indexOf('{', header) + 1, Math::max);
    }
}
