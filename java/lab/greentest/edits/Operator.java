package greentest.edits;

import com.sun.source.tree.ClassTree;
import com.sun.source.tree.LabeledStatementTree;
import com.sun.source.tree.ParenthesizedTree;
import com.sun.source.tree.Tree;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.lang.model.SourceVersion;
import javax.lang.model.type.TypeMirror;

/** One kind of change that often makes Java code cheaper. It finds the places in a method where it applies. */
public abstract class Operator {
    final MethodBody body;
    private final String description;
    private final Set<String> newNames = new HashSet<>();

    Operator(MethodBody body, String description) {
        this.body = body;
        this.description = description;
    }

    /** The rewrites of every operator. Where those of one operator are nested, the outer one comes first. */
    public static List<Rewrite> rewrites(MethodBody body) {
        Stream<Operator> operators = Stream.of(
                new HoistConstant(body),
                new HoistInvariant(body),
                new UseStringBuilder(body),
                new LookUpOnce(body),
                new IterateOverEntries(body),
                new SizeCollection(body),
                new AvoidBoxing(body),
                new LeaveLoopEarly(body),
                new CheapOperandFirst(body));
        return operators.flatMap(Operator::find).collect(Collectors.toList());
    }

    private Stream<Rewrite> find() {
        return body.all(Tree.class, body.method.getBody())
                .filter(it -> body.end(it) > 0 && body.statementOf(it) != null)
                .filter(it -> body.ancestors(it).noneMatch(ClassTree.class::isInstance))
                .map(this::rewrite)
                .filter(it -> it != null);
    }

    /** Null if the operator does not apply to this tree. */
    abstract Rewrite rewrite(Tree tree);

    Rewrite newRewrite(Tree site) {
        return new Rewrite(body, description, site);
    }

    /** {@code wanted}, with a number if that name is in {@code code} or has been given out. */
    String newName(String wanted, String code) {
        for (int number = 1; ; number++) {
            String name = number == 1 ? wanted : wanted + (wanted.contains("_") ? "_" : "") + number;
            boolean isUsed = Pattern.compile("(?<![.\\w])" + Pattern.quote(name) + "\\b(?!\\()").matcher(code).find();
            if (!isUsed && SourceVersion.isName(name) && newNames.add(name)) {
                return name;
            }
        }
    }

    String newLocalName(String wanted) {
        // A tree prints without its comments.
        return newName(wanted, body.method.toString());
    }

    /** The statement before which code can be added for this loop: the loop or its label. Null if there is none. */
    Tree asStatement(Tree loop) {
        Tree statement = body.parent(loop) instanceof LabeledStatementTree ? body.parent(loop) : loop;
        return body.statements.contains(statement) ? statement : null;
    }

    /** Whether a variable can be declared with this type. javac's own types, such as captures, cannot be written. */
    static boolean isDenotable(TypeMirror type) {
        return type.toString().matches("[\\w.<>,?\\[\\] ]+") && !type.toString().matches("<.*|void|none");
    }

    static Tree withoutParentheses(Tree tree) {
        return tree instanceof ParenthesizedTree ? withoutParentheses(((ParenthesizedTree) tree).getExpression()) : tree;
    }
}
