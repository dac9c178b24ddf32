start(() => runPage(data));
