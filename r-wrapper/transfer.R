# reticulate's own conversions lose NA, levels and names, so columns cross as doubles with their kind.

as_doubles <- function(x) array(as.double(x))

as_strings <- function(x) lapply(enc2utf8(as.character(x)), function(text) if (!is.na(text)) text)

is_plain_number <- function(x) is.numeric(x) && is.null(dim(x))

pack_column <- function(x, name, call = rlang::caller_env()) {
  if (is.null(x)) {
    return(NULL)
  }
  if (inherits(x, "POSIXlt")) x <- as.POSIXct(x)
  if (!is.atomic(x) || is.complex(x) || is.raw(x) || NCOL(x) != 1) {
    refuse("{.code {name}} must be one column of numbers, text, factor levels, logicals or dates.", call)
  }
  if (is.factor(x) || is.character(x)) {
    levels <- if (is.factor(x)) levels(x) else unique(as.vector(x))
    levels <- levels[!is.na(levels)]
    kind <- if (is.factor(x)) "factor" else "text"
    return(list(kind = kind, values = as_doubles(match(x, levels)), levels = as.list(enc2utf8(levels))))
  }
  if (inherits(x, c("Date", "POSIXct"))) {
    return(list(kind = "date", values = as_doubles(x) * if (inherits(x, "Date")) 86400 else 1))
  }
  if (inherits(x, "difftime")) {
    return(list(kind = "duration", values = as_doubles(as.numeric(x, units = "secs"))))
  }
  list(kind = if (is.logical(x)) "boolean" else "number", values = as_doubles(x))
}

pack_table <- function(columns, n_rows = nrow(columns), call = rlang::caller_env()) {
  force(n_rows)
  columns <- unclass(columns)
  numeric <- vapply(columns, is_plain_number, logical(1), USE.NAMES = FALSE)
  numbers <- unlist(lapply(columns[numeric], as.double), use.names = FALSE)
  if (is.null(numbers)) numbers <- double()
  dim(numbers) <- length(numbers)
  others <- lapply(which(!numeric), function(position) {
    c(pack_column(columns[[position]], names(columns)[position], call), position = position)
  })
  list(names = as.list(enc2utf8(as.character(names(columns)))), n_rows = n_rows, numbers = numbers, others = others)
}

# An argument that the core checks itself: it must only arrive as what it is.
pack_value <- function(x) {
  if (is.factor(x)) x <- as.character(x)
  if (is.list(x) || (is.atomic(x) && length(x) != 1 && !is.null(x))) {
    return(lapply(unname(as.list(x)), pack_value))
  }
  if (is.null(x) || !is.atomic(x)) {
    return(if (!is.null(x)) list(object = class(x)[1]))
  }
  if (is.na(x)) NaN else if (is.character(x)) enc2utf8(unname(x)) else as.vector(x)
}

pack_options <- function(options, call = rlang::caller_env()) {
  if (length(options) && !rlang::is_named(options)) {
    refuse("Every option in {.arg ...} needs a name.", call)
  }
  packed <- lapply(options, pack_value)
  if (!is.null(options[["units"]])) {
    packed$units <- stats::setNames(as_strings(options[["units"]]), names(options[["units"]]))
  }
  packed
}

pack_lists <- function(lists) {
  items <- enc2utf8(as.character(unlist(lists, use.names = FALSE)))
  texts <- unique(items)
  list(texts = as_strings(texts), codes = as_doubles(match(items, texts)), lengths = as_doubles(lengths(lists)))
}

unpack_column <- function(column) {
  values <- as.vector(column$values)
  values[is.nan(values)] <- NA
  if (column$kind != "character") {
    return(as.vector(values, column$kind))
  }
  texts <- as.character(column$texts)[values]
  if (is.null(column$lengths)) {
    return(texts)
  }
  rows <- seq_along(column$lengths)
  unname(split(texts, structure(rep.int(rows, column$lengths), levels = as.character(rows), class = "factor")))
}

unpack_table <- function(table) {
  if (is.null(table)) {
    return(NULL)
  }
  columns <- lapply(table, unpack_column)
  tibble::new_tibble(columns, nrow = if (length(columns)) length(columns[[1]]) else 0L)
}

# Parsing builds the calls; nothing in them is evaluated.
as_formulas <- function(texts, env) {
  lapply(str2expression(texts), `attributes<-`, list(class = "formula", .Environment = env))
}

formula_texts <- function(formulas) {
  vapply(formulas, function(formula) deparse1(unclass(formula), control = "keepInteger", backtick = TRUE), "")
}

check_data <- function(data, name = "data", call = rlang::caller_env()) {
  if (is.matrix(data)) {
    if (is.null(colnames(data))) colnames(data) <- paste0("x", seq_len(ncol(data)) - 1)
    data <- as.data.frame(data)
  }
  if (!is.data.frame(data)) {
    refuse("{.arg {name}} must be a data frame, not {.obj_type_friendly {data}}.", call)
  }
  repeated <- unique(names(data)[duplicated(names(data))])
  if (length(repeated)) {
    refuse("{.arg {name}} has duplicate column names: {.code {repeated}}. Rename or drop them.", call)
  }
  data
}
