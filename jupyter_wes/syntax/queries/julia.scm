; The captures are described in ../queried.py. Of two patterns for one node, the first counts.

; Modules and types. An inner constructor is a method of the type's name, like an outer one.
(module_definition name: (_) @name (block)? @members) @namespace
(struct_definition (type_head (binary_expression . (_) @name (_) @base .)) (block)? @body) @class
(struct_definition (type_head (_) @name) (block)? @body) @class
(abstract_definition (type_head (binary_expression . (_) @name (_) @base .))) @class
(abstract_definition (type_head (_) @name)) @class
(struct_definition (block (identifier) @skip))
(struct_definition (block (typed_expression . (identifier) @skip)))
(struct_definition (block (const_statement) @skip))
(struct_definition
  (block (assignment . [(identifier) (typed_expression . (identifier))] (_) @value .) @same))

; Functions
(function_definition (signature (_) @signature) (block)? @body) @function.overload
((macro_definition (signature (_) @signature) (block)? @body) @function.overload
  (#set! spelling "@{}"))
(assignment
  . [(call_expression) (where_expression) (typed_expression . (call_expression))] @signature
  (_) @body .) @function.overload
(assignment
  . (identifier) @name
  (arrow_function_expression . (_) @parameters (_) @body .) .) @function
(arrow_function_expression . (_) @parameters (_) @body .) @function
(do_clause (block)? @body) @parameters @function

(argument_list (assignment . (_) @name (_) @value .) @parameter.optional)
(splat_expression (_) @name) @parameter.rest
(argument_list ";" @keywords)

; Variables
(argument_list (assignment . (_) @name (_) @value .) @keyword)
(tuple_expression (assignment . (_) @name (_) @value .) @keyword)
(let_statement (assignment . (_) @name (_) @value .) @assign.local)
(let_statement (identifier) @name @assign.local)
(local_statement (assignment . (_) @name (_) @value .) @assign.local)
(local_statement [(identifier) (typed_expression) (open_tuple)] @name @assign.local)
(global_statement (assignment . (_) @name (_) @value .) @assign.outer)
(catch_clause . (identifier) @name @assign.local)
(assignment . (_) @name (_) @value .) @assign
(compound_assignment_expression . (_) @name @body (_) @body .) @assign
(for_binding . (_) @name (_) @body .) @assign.local
(import_alias . [(identifier) @value (import_path . (identifier) @value .)] (identifier) @name .) @assign

(typed_expression . (_) @name (_) @type .) @target
(unary_typed_expression (_) @type) @target
(where_expression . (_) @name) @target
(parametrized_type_expression . (_) @name) @target
(parenthesized_expression . (_) @name .) @target
(splat_expression (_) @name) @target
[(tuple_expression) (open_tuple)] @target.each
(index_expression . (_) @name) @target.part
(field_expression . (_) @name) @target.part

(comprehension_expression (for_clause)+ @first) @scope
(generator (for_clause)+ @first) @scope
[(for_statement) (while_statement) (let_statement) (catch_clause) (quote_statement)] @scope
[(if_statement) (try_statement)] @branch

; Calls
(call_expression
  . (identifier) @_function
  (argument_list . (string_literal . (content) @path .) .)
  (#any-of? @_function "include" "includet")) @import
(call_expression . (_) @callee . (argument_list) @arguments (do_clause)? @argument) @call
(broadcast_call_expression . (_) @callee (argument_list) @arguments (do_clause)? @argument) @call
(macrocall_expression . (_) @callee [(argument_list) (macro_argument_list)]? @arguments (do_clause)? @argument) @call
((prefixed_string_literal prefix: (_) @callee) @call
  (#set! spelling "@{}_str"))
(binary_expression
  . (_) @argument
  (operator) @_operator
  (_) @callee .
  (#any-of? @_operator "|>" ".|>")) @call
(splat_expression (_) @value) @spread

; Names
(field_expression . (_) @owner (_) @name .) @member
(parametrized_type_expression . (_) @value) @same
(parenthesized_expression . (_) @value .) @same
(quote_expression [(identifier) (operator)] @name) @quoted
(quote_expression (parenthesized_expression . (operator) @name .)) @quoted
(quote_expression [(identifier) (operator)]) @skip
(quote_expression) @scope
[(export_statement) (public_statement)] @skip
(using_statement [(identifier) (import_path)] @skip)
(import_statement [(identifier) (import_path)] @skip)
(selected_import [(identifier) (import_path) (macro_identifier)] @skip)
[(identifier) (macro_identifier)] @identifier
(call_expression . (operator) @identifier)
