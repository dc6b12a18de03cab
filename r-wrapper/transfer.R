# reticulate's own conversions lose NA, levels and names, so columns cross as doubles with their kind.

as_doubles <- function(x) array(as.double(x))

# reticulate crashes R on a string that is not valid UTF-8.
as_utf8 <- function(x, what = "Some text", call = NULL, column = NULL) {
  x <- enc2utf8(as.character(x))
  invalid <- x[!validUTF8(x) | Encoding(x) == "bytes"]
  if (length(invalid)) {
    refuse(c(
      "{what} is not valid UTF-8: {.val {iconv(invalid[1], 'UTF-8', 'UTF-8', sub = 'byte')}}.",
      i = "Read the file with its encoding, or convert the text, as in {.code iconv(x, \"latin1\", \"UTF-8\")}."
    ), call, column = column)
  }
  x
}

as_strings <- function(x) lapply(as_utf8(x), function(text) if (!is.na(text)) text)

is_plain_number <- function(x) is.numeric(x) && NCOL(x) == 1

# The values that a column stands for. These classes mean nothing to R until their packages are loaded.
plain_column <- function(x) {
  if (inherits(x, "integer64")) {
    bytes <- writeBin(as.vector(unclass(x)), raw(), endian = "little")
    words <- matrix(readBin(bytes, "integer", n = 4 * length(x), size = 2, signed = FALSE, endian = "little"), 4)
    words[4, ] <- words[4, ] - 2^16 * (words[4, ] >= 2^15)
    values <- (words[4, ] * 2^16 + words[3, ]) * 2^32 + (words[2, ] * 2^16 + words[1, ])
    return(replace(values, values == -2^63, NA))
  }
  if (!inherits(x, "haven_labelled")) {
    return(x)
  }
  values <- as.vector(unclass(x))
  range <- attr(x, "na_range")
  in_range <- if (length(range)) values >= range[1] & values <= range[2] else FALSE
  replace(values, which(values %in% attr(x, "na_values") | in_range), NA)
}

# Labels need not be numbers, and a double cannot tell all 64-bit ones apart.
plain_labels <- function(x) {
  if (!inherits(x, "integer64")) {
    return(plain_column(x))
  }
  bytes <- matrix(as.character(writeBin(as.vector(unclass(x)), raw(), endian = "big")), ncol = 8, byrow = TRUE)
  replace(do.call(paste0, as.data.frame(bytes)), is.na(plain_column(x)), NA)
}

# Value labels stay, for a formula that uses them.
labelled_column <- function(x) {
  has_labels <- inherits(x, "haven_labelled") && requireNamespace("haven", quietly = TRUE)
  if (has_labels) haven::zap_missing(x) else plain_column(x)
}

plain_data <- function(data) {
  is_coded <- vapply(data, inherits, logical(1), c("integer64", "haven_labelled"))
  if (!any(is_coded)) {
    return(data)
  }
  columns <- unclass(data)
  columns[is_coded] <- lapply(columns[is_coded], labelled_column)
  `oldClass<-`(columns, oldClass(data))
}

# What the scoring of formulas needs to know, beyond a column's values.
r_attributes <- function(x) {
  if (inherits(x, c("Date", "POSIXct", "difftime"))) {
    return(list(unit = if (inherits(x, "difftime")) units(x) else if (inherits(x, "Date")) "days" else "secs"))
  }
  found <- list(na_level = if (anyNA(levels(x))) match(NA, levels(x)) - 1L)
  is_default <- is.null(attr(x, "contrasts")) && all(getOption("contrasts") == c("contr.treatment", "contr.poly"))
  if (!is_default && !is.numeric(x) && nlevels(as.factor(x)) > 1) {
    found$n_contrasts <- ncol(stats::contrasts(as.factor(x)))
  }
  Filter(Negate(is.null), found)
}

pack_column <- function(x, name, call = rlang::caller_env()) {
  if (is.null(x)) {
    return(NULL)
  }
  x <- if (inherits(x, "POSIXlt")) as.POSIXct(x) else plain_column(x)
  if (!is.atomic(x) || is.complex(x) || is.raw(x) || NCOL(x) != 1) {
    refuse("{.code {name}} must be one column of numbers, text, factor levels, logicals or dates.", call, column = name)
  }
  c(pack_values(x, name, call), list(attributes = r_attributes(x)))
}

pack_values <- function(x, name, call) {
  if (is.factor(x) || is.character(x)) {
    levels <- if (is.factor(x)) levels(x) else unique(as.vector(x))
    levels <- levels[!is.na(levels)]
    kind <- if (is.ordered(x)) "ordered" else if (is.factor(x)) "factor" else "text"
    texts <- as_utf8(levels, sprintf("Text in `%s`", name), call, name)
    return(list(kind = kind, values = as_doubles(match(x, levels)), levels = as.list(texts)))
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
  columns <- lapply(unclass(columns), plain_column)
  names <- as_utf8(names(columns), "A column's name", call)
  numeric <- vapply(columns, is_plain_number, logical(1), USE.NAMES = FALSE)
  numbers <- unlist(lapply(columns[numeric], as.double), use.names = FALSE)
  if (is.null(numbers)) numbers <- double()
  dim(numbers) <- length(numbers)
  others <- lapply(which(!numeric), function(position) {
    c(pack_column(columns[[position]], names[position], call), position = position)
  })
  list(names = as.list(names), n_rows = n_rows, numbers = numbers, others = others)
}

# NULL where the names only count the rows.
pack_row_names <- function(data, call) {
  names <- attr(data, "row.names")
  if (is.character(names)) as_utf8(names, "A row name", call) else if (.row_names_info(data) > 0) array(names)
}

# An argument that the core checks itself: it must only arrive as what it is.
pack_value <- function(x) {
  x <- if (is.factor(x)) as.character(x) else plain_column(x)
  if (inherits(x, "beamsieve")) {
    return(list(object = "fit"))
  }
  if (is.list(x) || (is.atomic(x) && length(x) != 1 && !is.null(x))) {
    return(lapply(unname(as.list(x)), pack_value))
  }
  if (is.null(x) || !is.atomic(x)) {
    return(if (!is.null(x)) list(object = class(x)[1]))
  }
  if (is.na(x)) NaN else if (is.character(x)) as_utf8(x) else as.vector(x)
}

pack_options <- function(options, call = rlang::caller_env()) {
  if (length(options) && !rlang::is_named(options)) {
    refuse("Every option in {.arg ...} needs a name.", call)
  }
  packed <- lapply(options, pack_value)
  if (is.vector(options[["units"]]) || is.factor(options[["units"]])) {
    packed$units <- stats::setNames(as_strings(options[["units"]]), as_utf8(names(options[["units"]])))
    if (!rlang::is_named(options[["units"]])) names(packed$units) <- NULL
  }
  for (name in intersect(c("start", "bounds", "monotone"), names(options))) {
    if (rlang::is_named(options[[name]])) packed[[name]] <- lapply(as.list(options[[name]]), pack_value)
  }
  packed
}

pack_lists <- function(lists) {
  items <- as_utf8(unlist(lists, use.names = FALSE))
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
    refuse("{.arg {name}} must be a data frame, not {.obj_type_friendly {data}}.", call, name)
  }
  as_utf8(names(data), "A column's name", call)
  repeated <- unique(names(data)[duplicated(names(data))])
  if (length(repeated)) {
    refuse("{.arg {name}} has duplicate column names: {.code {repeated}}. Rename or drop them.", call, name)
  }
  data
}
