package greentest.edits;

import com.sun.source.tree.AssignmentTree;
import com.sun.source.tree.BinaryTree;
import com.sun.source.tree.CompoundAssignmentTree;
import com.sun.source.tree.ExpressionStatementTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.VariableTree;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import javax.lang.model.type.TypeKind;

/** Builds a string with a {@code StringBuilder}, if a loop only appends to it. */
final class UseStringBuilder extends Operator {
    UseStringBuilder(MethodBody body) {
        super(body, "build a string with a builder");
    }

    @Override
    Rewrite rewrite(Tree tree) {
        if (!(tree instanceof VariableTree) || !body.isA(tree, "java.lang.String") || !startsAsString((VariableTree) tree)) {
            return null;
        }
        // The loop stands beside the declaration, so a jump out of the loop also leaves the variable's scope.
        VariableTree string = (VariableTree) tree;
        Tree loop = body.siblings(string).stream().filter(it -> body.isWritten(string, it)).findFirst().orElse(null);
        if (loop == null || !Flow.isLoop(loop)) {
            return null;
        }
        Map<Tree, List<Tree>> appends = new LinkedHashMap<>();
        int usesInAppends = 0;
        for (Tree use : body.uses(string, loop)) {
            Tree assignment = body.parent(use);
            if (body.isWrite(use) && body.parent(assignment) instanceof ExpressionStatementTree) {
                appends.put(assignment, appended(assignment, string));
                usesInAppends += assignment instanceof AssignmentTree ? 2 : 1;
            }
        }
        // `append` writes a char array's content, and `+` does not.
        boolean areAppendable = appends.values().stream()
                .allMatch(parts -> !parts.isEmpty() && parts.stream().allMatch(it -> body.type(it).getKind() != TypeKind.ARRAY));
        if (!areAppendable || usesInAppends != body.uses(string, loop).size()) {
            return null;
        }
        String builder = newLocalName(string.getName() + "Builder");
        Rewrite rewrite = newRewrite(loop)
                .addBefore(loop, "final StringBuilder " + builder + " = new StringBuilder(" + string.getName() + ");")
                .addAfter(loop, string.getName() + " = " + builder + ".toString();");
        appends.forEach((assignment, parts) -> {
            int position = body.start(assignment);
            for (Tree part : parts) {
                rewrite.replace(position, body.start(part), (part == parts.get(0) ? builder : ")") + ".append(");
                position = body.end(part);
            }
            rewrite.replace(position, position, ")");
        });
        return rewrite;
    }

    /** Its first value cannot be null. */
    private static boolean startsAsString(VariableTree variable) {
        Tree value = variable.getInitializer();
        return value != null && (value.getKind() == Tree.Kind.STRING_LITERAL || value.getKind() == Tree.Kind.PLUS);
    }

    /** What {@code s += a} or {@code s = s + a + b} appends. Empty for any other assignment. */
    private List<Tree> appended(Tree assignment, VariableTree string) {
        if (assignment instanceof CompoundAssignmentTree) {
            return List.of(((CompoundAssignmentTree) assignment).getExpression());
        }
        List<Tree> parts = new ArrayList<>();
        Tree left = ((AssignmentTree) assignment).getExpression();
        for (; left.getKind() == Tree.Kind.PLUS; left = ((BinaryTree) left).getLeftOperand()) {
            parts.add(0, ((BinaryTree) left).getRightOperand());
        }
        return body.local(left) == string ? parts : List.of();
    }
}
