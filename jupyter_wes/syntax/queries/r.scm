; The captures are described in ../queried.py. Of two patterns for one node, the first counts.

; Classes of R6, Reference Classes and ggproto
(binary_operator
  lhs: (identifier) @name
  operator: ["<-" "="]
  rhs: (call
    function: (_) @_maker
    arguments: (arguments (argument name: (identifier) @_key value: (identifier) @base)) @members)
  (#any-of? @_maker "R6Class" "R6::R6Class")
  (#eq? @_key "inherit")) @class
(binary_operator
  lhs: (identifier) @name
  operator: ["<-" "="]
  rhs: (call function: (_) @_maker arguments: (arguments) @members)
  (#any-of? @_maker "R6Class" "R6::R6Class" "setRefClass" "methods::setRefClass" "ggproto" "ggplot2::ggproto")) @class
(argument
  name: (_) @name
  value: (function_definition parameters: (_) @parameters body: (_) @body) @method)

; Functions
(binary_operator
  lhs: [(identifier) (string) (extract_operator)] @name
  operator: ["<-" "="]
  rhs: (function_definition parameters: (_) @parameters body: (_) @body)) @function
(binary_operator
  lhs: [(identifier) (string)] @name
  operator: "<<-"
  rhs: (function_definition parameters: (_) @parameters body: (_) @body)) @function.outer
(binary_operator
  lhs: (parenthesized_expression (function_definition parameters: (_) @parameters body: (_) @body))
  operator: "->"
  rhs: (identifier) @name) @function
(function_definition parameters: (_) @parameters body: (_) @body) @function

(parameter name: (dots) @name) @parameter.any
; Any argument may be missing, with or without a default.
(parameter name: (_) @name default: (_)? @value) @parameter.optional

; Variables
(binary_operator lhs: (_) @name operator: ["<-" "="] rhs: (_) @value) @assign
(binary_operator lhs: (_) @value operator: "->" rhs: (_) @name) @assign
(binary_operator lhs: (_) @name operator: "<<-" rhs: (_) @value) @assign.outer
(binary_operator lhs: (_) @value operator: "->>" rhs: (_) @name) @assign.outer
(for_statement variable: (_) @name @assign)
(extract_operator lhs: (_) @name) @target.part
(subset function: (_) @name) @target.part
(subset2 function: (_) @name) @target.part
(binary_operator
  lhs: (call arguments: (arguments . (argument value: (_) @name))) @target.part
  operator: ["<-" "=" "<<-"])
[(if_statement) (for_statement) (while_statement) (repeat_statement)] @branch

; Calls
(call
  function: (identifier) @_function
  arguments: (arguments . (argument value: (string content: (_) @path)))
  (#any-of? @_function "source" "sys.source")) @import
(call function: (identifier) @_function (#any-of? @_function "library" "require")) @skip
(call function: (identifier) @_function (#any-of? @_function "local" "test_that")) @scope
(binary_operator
  lhs: (call function: (identifier) @callee arguments: (_) @arguments) @call
  operator: ["<-" "=" "<<-"]
  (#set! spelling "{}<-"))
(call
  function: (extract_operator lhs: (_) @callee rhs: (identifier) @_method)
  arguments: (_) @arguments
  (#eq? @_method "new")) @call
(call function: (_) @callee arguments: (_) @arguments) @call
(binary_operator lhs: (_) @argument operator: "|>" rhs: (_) @callee) @pipe
(binary_operator
  lhs: (_) @argument
  operator: "special" @_operator
  rhs: (_) @callee
  (#any-of? @_operator "%>%" "%<>%" "%T>%" "%!>%")) @pipe
(binary_operator lhs: (_) @argument operator: "special" @callee rhs: (_) @argument) @call
(binary_operator operator: "special" @identifier)
(argument name: (_) @name value: (_)? @value) @keyword
(argument value: (dots)) @spread
(argument value: (_) @value) @same

; Names
(namespace_operator lhs: (_) @owner rhs: (_) @name) @foreign
(extract_operator lhs: (_) @owner rhs: (_) @name) @member
(parenthesized_expression body: (_) @value) @same
((identifier) @self (#any-of? @self "self" "private" ".self"))
((identifier) @super (#eq? @super "super"))
(identifier) @identifier
((identifier) @quoted (#match? @quoted "^`"))
(string) @quoted
(comma) @skip
